description: The MCP session filter runs before every plugin, and the MCP server after them all
rules: [C5, H50]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: higress-system}
    data:
      higress: |
        mcpServer:
          enable: true
          sse_path_suffix: /sse
          servers:
            - {name: docs, path: /mcp, type: rag}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: jwt-auth, namespace: higress-system}
    spec: {url: "oci://registry.example.com/jwt-auth:1", phase: AUTHN, priority: 1000}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: last, namespace: higress-system}
    spec: {url: "oci://registry.example.com/last:1"}
stand_ins:
  jwt-auth: {require_header: authorization, else_status: 401}
requests:
  - name: with a token
    headers: {authorization: Bearer test}
    expect: {order: [cors, golang-filter-mcp-session, jwt-auth, last, golang-filter-mcp-server, router]}
  - name: anonymous
    expect: {status: 401, order: [golang-filter-mcp-session, jwt-auth], absent: [golang-filter-mcp-server]}
