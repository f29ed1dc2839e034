description: rag-mcp answers a search itself, and lets all else pass
rules: [H32]
dialects: [istio-1.30]
proxy: {role: gateway, port: 8080, host: shop.example.com}
resources: [../k8s/gateway.yaml, ../k8s/search.yaml]
modules: {search: ../filter.so}
requests:
  - path: /mcp/search?q=refunds
    expect: {status: 200, answered_by: search, response_body: '{"index":"manuals","found":"refunds"}'}
  - path: /orders
    expect: {status: 200, order: [search, router], answered_by: router}
