# transformer moves x-user to x-customer. The Golang filter's stand-in demands x-customer and sets x-user again, so
# each order leaves its own result.
description: wasmPhase puts a Golang filter behind or ahead of a real plugin, and what each did shows it
rules: [M2, M3, Q4]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources: [../k8s/routes.yaml, ../k8s/transformer.yaml, ../k8s/rag-mcp.yaml]
modules: {transformer: ../modules/transformer.wasm}
stand_ins:
  rag-mcp: {require_header: x-customer, else_status: 403, set_header: {x-user: rag-mcp}}
requests:
  - name: at priority 400 it gets the header that the plugin made
    path: /orders
    headers: {x-user: ada}
    expect: {status: 200, order: [transformer, rag-mcp], upstream_headers: {x-customer: ada, x-user: rag-mcp}}
steps:
  - name: the Golang filter moves to priority 420
    apply: [../k8s/rag-mcp-first.yaml]
    requests:
      - name: the plugin has not made the header yet
        path: /orders
        headers: {x-user: ada}
        expect: {status: 403, answered_by: rag-mcp, absent: [transformer]}
      - name: the plugin gets the header that the filter set
        path: /orders
        headers: {x-customer: ada}
        expect: {status: 200, order: [rag-mcp, transformer], upstream_headers: {x-customer: "ada,rag-mcp", x-user: null}}
