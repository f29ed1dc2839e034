description: As shipped, a slotted filter that an earlier patch removes comes back behind the router
rules: [M7, Q9, Q11]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: remove-extra, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: extra}}
          patch: {operation: REMOVE}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: higress-system}
    spec:
      wasmPhase: STATS
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  higress-2.2: {rejected: terminal, findings: [after-terminal]}
  proposal:
    requests:
      - expect:
          exact_order: [custom_response, compressor, cors, rbac, local_ratelimit, fault, router]
          absent: [extra]
