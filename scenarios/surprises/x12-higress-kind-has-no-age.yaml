description: Tied plugins order by age, but those of Higress's own kind order by name
rules: [X12, C1, O5, O8, D2]
dialects: all
proxy: {role: gateway, namespace: higress-system, root_namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: istio-b, namespace: higress-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec: {url: "oci://registry.example.com/istio-b:1", phase: AUTHN, priority: 10}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: istio-a, namespace: higress-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec: {url: "oci://registry.example.com/istio-a:1", phase: AUTHN, priority: 10}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: higress-b, namespace: higress-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec: {url: "oci://registry.example.com/higress-b:1", phase: AUTHZ, priority: 10}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: higress-a, namespace: higress-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec: {url: "oci://registry.example.com/higress-a:1", phase: AUTHZ, priority: 10}
by_dialect:
  istio:
    requests:
      - expect: {order: [istio-b, istio-a], absent: [higress-a, higress-b]}
    findings: [resource-ignored]
  higress:
    requests:
      - expect: {order: [istio-b, istio-a, higress-a, higress-b]}
