description: Each phase has its own slot, whatever the priorities in the others
rules: [M1, M2, B2]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: higress-system}
    spec:
      jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: in-stats, namespace: higress-system}
    spec:
      wasmPhase: STATS
      wasmPriority: 900
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              name: in-stats
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: in-authz, namespace: higress-system}
    spec:
      wasmPhase: AUTHZ
      wasmPriority: 500
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: ADD, value: {name: in-authz, typed_config: *lua}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: in-authn, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 1
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: ADD, value: {name: in-authn, typed_config: *lua}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: unphased, namespace: higress-system}
    spec: {url: "oci://registry.example.com/unphased:1", priority: 1000}
requests:
  - expect:
      exact_order:
        - custom_response
        - compressor
        - cors
        - in-authn
        - jwt_authn
        - in-authz
        - rbac
        - local_ratelimit
        - in-stats
        - unphased
        - fault
        - router
