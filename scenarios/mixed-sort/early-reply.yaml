description: An early reply from a slotted filter passes back through the plugins ahead of it, and not those behind
rules: [M3]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - rag-mcp.manifests.yaml
stand_ins:
  rag-mcp: {answer: 429}
requests:
  - expect:
      status: 429
      answered_by: rag-mcp
      absent: [quota, router]
      response_order: [jwt-auth, cors]
      response_absent: [quota]
