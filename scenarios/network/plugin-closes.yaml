description: A NETWORK plugin that closes the connection keeps it from the filters behind
rules: [O4, B19]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 9000, protocol: tcp}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers: [{port: {number: 9000, name: tcp-9000, protocol: TCP}, hosts: ["*"]}]
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: db, namespace: istio-system}
    spec:
      hosts: ["*"]
      gateways: [edge]
      tcp:
        - route:
            - destination: {host: db.shop.svc.cluster.local, port: {number: 5432}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: first, namespace: istio-system}
    spec: {url: "oci://registry.example.com/first:1", phase: AUTHN, priority: 3, type: NETWORK}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: guard, namespace: istio-system}
    spec: {url: "oci://registry.example.com/guard:1", phase: AUTHN, priority: 2, type: NETWORK}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: last, namespace: istio-system}
    spec: {url: "oci://registry.example.com/last:1", phase: AUTHN, priority: 1, type: NETWORK}
stand_ins:
  guard: {close: true}
requests:
  - expect: {closed: true, order: [first, guard], absent: [last, tcp_proxy]}
