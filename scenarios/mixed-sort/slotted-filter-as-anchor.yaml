description: A slotted filter is an anchor even for a patch that runs earlier
rules: [M6]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: follower, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: slotted}}
          patch:
            operation: INSERT_AFTER
            value:
              name: follower
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: slotted, namespace: higress-system}
    spec:
      wasmPhase: STATS
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: ADD, value: {name: slotted, typed_config: *lua}}
requests:
  - expect: {order: [local_ratelimit, slotted, follower, fault]}
