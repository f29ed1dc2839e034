description: Patches on one anchor end up in patch order before it, and in reverse order after it
rules: [P22]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: inserts, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.fault}
          patch:
            operation: INSERT_BEFORE
            value:
              name: before-1
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.fault}
          patch: {operation: INSERT_BEFORE, value: {name: before-2, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.fault}
          patch: {operation: INSERT_AFTER, value: {name: after-1, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.fault}
          patch: {operation: INSERT_AFTER, value: {name: after-2, typed_config: *lua}}
requests:
  - expect: {order: [before-1, before-2, fault, after-2, after-1]}
