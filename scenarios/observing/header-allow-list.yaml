description: A filter that removes every header it does not know leaves the trace whole, also when it then answers
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: allow-list, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener: {filterChain: {filter: {subFilter: {name: envoy.filters.http.fault}, name: envoy.filters.network.http_connection_manager}}}
          patch:
            operation: INSERT_BEFORE
            value:
              name: allow-list
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                default_source_code:
                  inline_string: |
                    local function keep_known(headers)
                      local unknown = {}
                      for name in pairs(headers) do
                        if name:find("^x%-") and name ~= "x-forwarded-proto" then table.insert(unknown, name) end
                      end
                      for _, name in ipairs(unknown) do headers:remove(name) end
                    end
                    function envoy_on_request(handle)
                      keep_known(handle:headers())
                      if handle:headers():get(":path") == "/private" then handle:respond({[":status"] = "403"}, "") end
                    end
                    function envoy_on_response(handle) keep_known(handle:headers()) end
requests:
  - name: passed on
    headers: {x-debug: "1", accept: text/plain}
    expect:
      status: 200
      exact_order: [mx, grpc_stats, istio.alpn, allow-list, fault, cors, istio.stats, router]
      response_order: [router, istio.stats, cors, fault, allow-list, istio.alpn, grpc_stats, mx]
      upstream_headers: {x-debug: null, accept: text/plain}
  - name: answered
    path: /private
    expect: {status: 403, exact_order: [mx, grpc_stats, istio.alpn, allow-list]}
