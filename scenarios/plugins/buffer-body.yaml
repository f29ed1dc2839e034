description: A plugin that buffers holds the request back from rag-mcp until the body is whole
rules: [M3]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - "../mixed-sort/rag-mcp.manifests.yaml"
stand_ins:
  jwt-auth: {buffer_body: true}
  rag-mcp: {require_header: x-chainproof-body-bytes, else_status: 400}
requests:
  - method: POST
    body: hello world
    expect: {status: 200, order: [jwt-auth, rag-mcp, quota], upstream_headers: {x-chainproof-body-bytes: "11"}}
