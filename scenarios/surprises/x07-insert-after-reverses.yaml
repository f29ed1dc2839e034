description: Two INSERT_AFTERs on one anchor put the higher wasmPriority last, except as proposed
rules: [X7, P22, Q5]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: high, namespace: istio-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 200
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.cors}
          patch:
            operation: INSERT_AFTER
            value:
              name: high
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: low, namespace: istio-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 100
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.cors}
          patch: {operation: INSERT_AFTER, value: {name: low, typed_config: *lua}}
by_dialect:
  istio:
    requests:
      - expect: {order: [cors, low, high, istio.stats]}
  higress-2.2:
    requests:
      - expect: {order: [cors, low, high, rbac]}
  proposal:
    requests:
      - expect: {order: [cors, high, low, rbac]}
