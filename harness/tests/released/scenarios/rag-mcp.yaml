description: rag-mcp runs between jwt-auth and quota, so it never sees an anonymous request
rules: [M2, M3, P20, Q4, Q6]
dialects: [higress-2.2, proposal]
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - rag-mcp.manifests.yaml
stand_ins:
  jwt-auth: {require_header: authorization, else_status: 401}
requests:
  - name: with a token
    path: /mcp
    headers: {authorization: Bearer test}
    expect: {status: 200, order: [jwt-auth, rag-mcp, quota], response_order: [quota, rag-mcp, jwt-auth]}
  - name: anonymous
    path: /mcp
    expect: {status: 401, answered_by: jwt-auth, absent: [rag-mcp, quota]}
