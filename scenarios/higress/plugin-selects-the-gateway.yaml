description: Higress's own plugins and the chart's custom_response skip a gateway with other labels
rules: [C1, C6]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080, labels: {app: internal, higress: internal}}
resources:
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: higress-kind, namespace: higress-system}
    spec: {url: "oci://registry.example.com/higress-kind:1"}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: istio-kind, namespace: higress-system}
    spec: {url: "oci://registry.example.com/istio-kind:1"}
requests:
  - expect: {order: [compressor, istio-kind], absent: [higress-kind, custom_response]}
