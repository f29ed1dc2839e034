description: Two libraries run in one chain, each given by an alias, and one sees the other's reply
rules: [H32]
dialects: [istio-1.30]
proxy: {role: gateway, port: 8080, host: shop.example.com}
resources: [../k8s/gateway.yaml, ../k8s/puppet.yaml, ../k8s/search.yaml]
# rag-mcp is the plugin_name of search. Both have the library_id example, which is less specific.
modules: {example: ../filter.so, rag-mcp: ../filter.stripped.so}
requests:
  - path: /mcp/search?q=refunds
    headers: {on-headers: later, on-response-headers: "later find:configs", on-response-data: later shout}
    expect: {order: [puppet, search], answered_by: search, response_headers: {x-found: "1"}, response_body: REFUNDS}
