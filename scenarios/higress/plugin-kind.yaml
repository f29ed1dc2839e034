description: Higress's own WasmPlugin shares the slots with Istio's, and as the older wins a tie
rules: [C1, D2, O8]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: a-istio, namespace: higress-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec: {url: "oci://registry.example.com/a-istio:1", phase: AUTHN, priority: 10}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: z-higress, namespace: higress-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec: {url: "oci://registry.example.com/z-higress:1", phase: AUTHN, priority: 10}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: top, namespace: higress-system}
    spec: {url: "oci://registry.example.com/top:1", phase: AUTHN, priority: 20}
requests:
  - expect: {order: [top, z-higress, a-istio]}
