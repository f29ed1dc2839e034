description: The root namespace is istio-system on Istio and higress-system on Higress
rules: [D1]
dialects: all
proxy: {role: gateway, namespace: edge, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: from-istio, namespace: istio-system}
    spec: {url: "oci://registry.example.com/from-istio:1"}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: from-higress, namespace: higress-system}
    spec: {url: "oci://registry.example.com/from-higress:1"}
by_dialect:
  istio:
    requests:
      - expect: {order: [from-istio], absent: [from-higress]}
  higress:
    requests:
      - expect: {order: [from-higress], absent: [from-istio]}
