description: EnvoyFilters run by priority ascending, with unset as 0, ahead of namespace and age
rules: [O1]
dialects: all
proxy: {role: gateway, namespace: edge, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: positive, namespace: istio-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec:
      priority: 1
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch:
            operation: INSERT_BEFORE
            value:
              name: positive
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: unset, namespace: edge, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: INSERT_BEFORE, value: {name: unset, typed_config: *lua}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: negative, namespace: edge, creationTimestamp: "2025-01-01T10:02:00Z"}
    spec:
      priority: -1
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: INSERT_BEFORE, value: {name: negative, typed_config: *lua}}
requests:
  - expect: {order: [negative, unset, positive, router]}
