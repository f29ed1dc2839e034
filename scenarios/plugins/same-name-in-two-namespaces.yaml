description: Plugins of one name in two namespaces are two filters
rules: [W1, W2, O5]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: shop}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
requests:
  - expect: {order: [shop.auth, istio-system.auth]}
