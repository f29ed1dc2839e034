description: Names are not deduplicated, and REPLACE takes only the first filter of a name
rules: [P12, P22]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: twins, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: twin
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: INSERT_BEFORE, value: {name: twin, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: twin}}
          patch: {operation: REPLACE, value: {name: replacement, typed_config: *lua}}
requests:
  - expect: {exact_order: [replacement, mx, grpc_stats, istio.alpn, fault, cors, istio.stats, twin, router]}
