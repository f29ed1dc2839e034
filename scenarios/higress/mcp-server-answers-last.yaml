description: A Golang filter with the plugin mcp-server answers on its servers' paths, whoever wrote its EnvoyFilter
rules: [H73]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080, host: shop.example.com}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: tools, namespace: higress-system}
    spec:
      wasmPhase: STATS
      configPatches:
        - applyTo: HTTP_FILTER
          patch:
            operation: ADD
            value:
              name: tools
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
                library_id: mcp-server
                library_path: /var/lib/istio/envoy/golang-filter.so
                plugin_name: mcp-server
                plugin_config:
                  "@type": type.googleapis.com/xds.type.v3.TypedStruct
                  value:
                    servers:
                      - {name: docs, type: rag, path: /docs, domain_list: ["*.example.com"]}
                      - {name: ops, type: higress-ops, path: /ops, config: {username: ada, password: example}}
                      - {name: odd, type: unheard-of, path: /odd}
requests:
  - name: a call
    method: POST
    path: /docs
    body: '{"id": 1, "method": "tools/list"}'
    expect: {status: 200, answered_by: tools}
  - name: a call of a session
    method: POST
    path: /docs?sessionId=1
    body: '{"id": 1, "method": "tools/list"}'
    expect: {status: 202, answered_by: tools}
  - {name: a notification, method: POST, path: /docs, body: '{"method": "a"}', expect: {status: 202}}
  - {name: no body, method: POST, path: /docs, expect: {answered_by: router}}
  - {path: /docs/more, expect: {status: 405, answered_by: tools}}
  - {name: another domain, path: /docs, host: shop.example.org, expect: {answered_by: router}}
  - {name: an unknown type, path: /odd, expect: {answered_by: router}}
  - {name: no credentials, path: /ops, expect: {status: 401, answered_by: tools}}
  - {name: credentials, path: /ops, headers: {authorization: Basic YWRhOmV4YW1wbGU=}, expect: {status: 405}}
