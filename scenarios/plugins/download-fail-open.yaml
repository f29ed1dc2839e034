description: A FAIL_OPEN plugin that cannot be downloaded keeps its place and allows everything
rules: [W6, W3]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: first, namespace: istio-system}
    spec: {url: "oci://registry.example.com/first:1", phase: AUTHN, priority: 2}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: missing, namespace: istio-system}
    spec: {url: "oci://registry.example.com/missing:1", phase: AUTHN, priority: 1, failStrategy: FAIL_OPEN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: next, namespace: istio-system}
    spec: {url: "oci://registry.example.com/next:1", phase: AUTHZ}
stand_ins:
  missing: {download: fail}
requests:
  - expect: {status: 200, order: [first, missing, next]}
