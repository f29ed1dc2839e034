description: On Higress a phased resource runs before an unphased one, whatever its priority
rules: [X8, O1, O2]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: phased, namespace: istio-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 0
      priority: 10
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
              name: phased
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: plain, namespace: istio-system, creationTimestamp: "2025-01-01T10:01:00Z"}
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
          patch: {operation: INSERT_BEFORE, value: {name: plain, typed_config: *lua}}
by_dialect:
  istio:
    requests:
      - expect: {order: [plain, phased, router]}
  higress-2.2:
    requests:
      - expect: {order: [fault, phased, plain, router]}
  proposal:
    requests:
      - expect: {order: [cors, phased, rbac, fault, plain, router]}
