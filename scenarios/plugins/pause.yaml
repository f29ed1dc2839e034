description: A plugin that pauses for a call keeps the order, and the filters behind it wait
rules: [O4]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: lookup, namespace: istio-system}
    spec: {url: "oci://registry.example.com/lookup:1", phase: AUTHN, priority: 2}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: istio-system}
    spec: {url: "oci://registry.example.com/quota:1", phase: AUTHN, priority: 1}
stand_ins:
  lookup: {pause: true}
requests:
  - expect: {status: 200, order: [lookup, quota, router], response_order: [quota, lookup]}
