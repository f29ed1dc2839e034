description: With the feature flag off, the ADD of rag-mcp lands behind the router
rules: [Q12, P23]
dialects: [proposal]
mixed_sort: off
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - rag-mcp.manifests.yaml
rejected: terminal
findings: [after-terminal]
