description: On inbound HTTP a plugin is a SERVER, and its ports are compared with the target port
rules: [S10, S11]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: target-port, namespace: shop}
    spec:
      url: oci://registry.example.com/target-port:1
      match: [{mode: SERVER, ports: [{number: 8080}]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: service-port, namespace: shop}
    spec:
      url: oci://registry.example.com/service-port:1
      match: [{ports: [{number: 80}]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: client-side, namespace: shop}
    spec:
      url: oci://registry.example.com/client-side:1
      match: [{mode: CLIENT}]
requests:
  - expect: {order: [target-port], absent: [service-port, client-side]}
