description: Stock Istio drops wasmPhase, so the same files put rag-mcp behind the router
rules: [D4, P23]
dialects: istio
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - rag-mcp.manifests.yaml
rejected: terminal
findings: [phase-ignored, after-terminal]
