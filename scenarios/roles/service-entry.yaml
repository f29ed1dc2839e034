description: A ServiceEntry's host is routed like a Service, and plugins match its port as a CLIENT
rules: [L7, S10, S11]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 8000, host: api.example.com}
resources:
  - apiVersion: networking.istio.io/v1
    kind: ServiceEntry
    metadata: {name: api, namespace: shop}
    spec:
      hosts: [api.example.com]
      resolution: DNS
      ports: [{number: 8000, name: http, protocol: HTTP}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: egress, namespace: shop}
    spec:
      url: oci://registry.example.com/egress:1
      match: [{mode: CLIENT, ports: [{number: 8000}]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: other-port, namespace: shop}
    spec:
      url: oci://registry.example.com/other-port:1
      match: [{ports: [{number: 80}]}]
requests:
  - expect: {status: 200, order: [egress], absent: [other-port], cluster: "outbound|8000||api.example.com"}
