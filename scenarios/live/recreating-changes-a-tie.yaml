description: An edited plugin keeps its place in a tie, but one deleted and applied again goes last
rules: [O5]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: alpha, namespace: istio-system}
    spec: {url: "oci://registry.example.com/alpha:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: beta, namespace: istio-system}
    spec: {url: "oci://registry.example.com/beta:1", phase: AUTHN}
requests:
  - expect: {order: [alpha, beta]}
steps:
  - name: edit alpha
    apply:
      - apiVersion: extensions.istio.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: alpha, namespace: istio-system}
        spec:
          url: oci://registry.example.com/alpha:1
          phase: AUTHN
          pluginConfig: {limit: 1}
    requests:
      - expect: {order: [alpha, beta]}
  - name: delete alpha
    delete: [WasmPlugin/alpha]
    requests:
      - expect: {order: [beta], absent: [alpha]}
  - name: apply alpha again
    apply:
      - apiVersion: extensions.istio.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: alpha, namespace: istio-system}
        spec: {url: "oci://registry.example.com/alpha:1", phase: AUTHN}
    requests:
      - expect: {order: [beta, alpha]}
