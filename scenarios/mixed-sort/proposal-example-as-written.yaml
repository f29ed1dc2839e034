description: The proposal's example is dropped, because no control plane knows its type
rules: [X6, P2]
dialects: higress
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080, root_namespace: istio-system}
resources:
  - custom-authn.envoyfilter.yaml
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: jwt-auth, namespace: shop}
    spec: {url: "oci://registry.example.com/jwt-auth:1", phase: AUTHN, priority: 200}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: shop}
    spec: {url: "oci://registry.example.com/quota:1", phase: AUTHN, priority: 50}
requests:
  - expect: {exact_order: [cors, jwt-auth, quota, fault, router], absent: [envoy.filters.http.custom_authn]}
findings: [unknown-type]
