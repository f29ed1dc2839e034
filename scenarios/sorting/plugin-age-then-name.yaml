description: Plugins of equal priority order by age, then by name
rules: [O5]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: beta, namespace: istio-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec: {url: "oci://registry.example.com/beta:1", phase: AUTHN, priority: 5}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: alpha, namespace: istio-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec: {url: "oci://registry.example.com/alpha:1", phase: AUTHN, priority: 5}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: oldest, namespace: istio-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec: {url: "oci://registry.example.com/oldest:1", phase: AUTHN, priority: 5}
requests:
  - expect: {order: [oldest, alpha, beta]}
