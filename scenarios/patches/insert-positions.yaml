description: Insertions go to the front or beside their anchor, and INSERT_FIRST ignores its anchor
rules: [P12, P7]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: inserts, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_BEFORE
            value:
              name: no-anchor
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: INSERT_FIRST, value: {name: at-front, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.fault}
          patch: {operation: INSERT_BEFORE, value: {name: before-fault, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.fault}
          patch: {operation: INSERT_AFTER, value: {name: after-fault, typed_config: *lua}}
requests:
  - expect:
      exact_order:
        - at-front
        - no-anchor
        - mx
        - grpc_stats
        - istio.alpn
        - before-fault
        - fault
        - after-fault
        - cors
        - istio.stats
        - router
