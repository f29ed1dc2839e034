description: Deleting an EnvoyFilter takes out its filter and drops no request
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - "../mixed-sort/rag-mcp.manifests.yaml"
requests:
  - expect: {order: [jwt-auth, rag-mcp, quota]}
steps:
  - name: delete rag-mcp
    delete: [EnvoyFilter/rag-mcp]
    concurrent: true
    listener: replaced
    requests:
      - expect: {status: 200, order: [jwt-auth, quota], absent: [rag-mcp]}
