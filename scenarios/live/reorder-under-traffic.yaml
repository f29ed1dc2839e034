description: While a priority changes, every request sees the old order or the new one
rules: [M3]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - "../mixed-sort/rag-mcp.manifests.yaml"
requests:
  - expect: {order: [jwt-auth, rag-mcp, quota]}
steps:
  - name: raise quota above jwt-auth
    apply:
      - apiVersion: extensions.istio.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: quota, namespace: higress-system}
        spec: {url: "oci://registry.example.com/quota:1", phase: AUTHN, priority: 400}
    concurrent: true
    listener: replaced
    requests:
      - expect: {status: 200, order: [quota, jwt-auth, rag-mcp]}
