description: The controller's patches are older than any other, so only a negative priority runs before them
rules: [C5, C6, O8, O1]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: default-priority, namespace: higress-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.compressor}
          patch:
            operation: INSERT_AFTER
            value:
              name: default-priority
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: negative-priority, namespace: higress-system}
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
                  subFilter: {name: envoy.filters.http.compressor}
          patch: {operation: INSERT_AFTER, value: {name: negative-priority, typed_config: *lua}}
requests:
  - expect: {order: [custom_response, compressor, default-priority, cors], absent: [negative-priority]}
findings: [anchor-added-later]
