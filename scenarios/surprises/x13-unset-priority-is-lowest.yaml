description: A plugin with no priority follows one with a negative priority
rules: [X13, O4]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: a-unset, namespace: istio-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec: {url: "oci://registry.example.com/a-unset:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: b-negative, namespace: istio-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec: {url: "oci://registry.example.com/b-negative:1", phase: AUTHN, priority: -5}
requests:
  - expect: {order: [b-negative, a-unset]}
