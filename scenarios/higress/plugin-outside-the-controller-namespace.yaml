description: Higress's own WasmPlugin counts only in the controller's namespace
rules: [C1]
dialects: higress
proxy: {role: gateway, namespace: edge, port: 8080}
resources:
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: central, namespace: higress-system}
    spec: {url: "oci://registry.example.com/central:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: local, namespace: edge}
    spec: {url: "oci://registry.example.com/local:1"}
requests:
  - expect: {order: [central], absent: [local]}
findings: [resource-ignored]
