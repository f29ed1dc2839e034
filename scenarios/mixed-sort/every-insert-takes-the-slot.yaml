description: As proposed, all four insertions take the slot in written order; as shipped, only ADD does
rules: [Q4, Q5, Q8, M2, M5]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: higress-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHZ, priority: 100}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: four, namespace: higress-system}
    spec:
      wasmPhase: AUTHZ
      wasmPriority: 50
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
            operation: INSERT_AFTER
            value:
              name: one
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: INSERT_FIRST, value: {name: two, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: ADD, value: {name: three, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: INSERT_BEFORE, value: {name: four, typed_config: *lua}}
by_dialect:
  higress-2.2:
    requests:
      - expect: {order: [two, cors, auth, three, rbac, fault, one, four, router]}
    findings: [phase-ignored]
  proposal:
    requests:
      - expect: {order: [cors, auth, one, two, three, four, rbac, fault]}
    findings: [anchor-ignored]
