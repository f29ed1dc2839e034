description: On inbound TCP a plugin's ports are compared with the service port, unlike on HTTP
rules: [S11]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: db}, port: 6432, protocol: tcp}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      selector: {app: db}
      ports: [{name: tcp, port: 5432, targetPort: 6432}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: service-port, namespace: shop}
    spec:
      url: oci://registry.example.com/service-port:1
      type: NETWORK
      match: [{ports: [{number: 5432}]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: target-port, namespace: shop}
    spec:
      url: oci://registry.example.com/target-port:1
      type: NETWORK
      match: [{ports: [{number: 6432}]}]
requests:
  - expect: {order: [service-port], absent: [target-port]}
