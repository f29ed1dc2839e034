description: A plugin's filter is named after its namespace and name, under a prefix that changed in Istio 1.30
rules: [W1, W2, D3, O6]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1"}
requests:
  - expect: {order: [extensions.istio.io/wasmplugin/istio-system.auth]}
by_dialect:
  istio-1.30+:
    requests:
      - expect: {order: [extensions.istio.io/trafficextension/istio-system.auth~istio-translated-wasmplugin]}
