description: At equal priority plugins come first, then patches in patch order
rules: [M3, Q6]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: a-patch, namespace: higress-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec:
      wasmPhase: AUTHZ
      wasmPriority: 10
      priority: 2
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              name: a-patch
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: b-patch, namespace: higress-system, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec:
      wasmPhase: AUTHZ
      wasmPriority: 10
      priority: 1
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: ADD, value: {name: b-patch, typed_config: *lua}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: z-plugin, namespace: higress-system, creationTimestamp: "2025-01-01T10:02:00Z"}
    spec: {url: "oci://registry.example.com/z-plugin:1", phase: AUTHZ, priority: 10}
requests:
  - expect: {order: [z-plugin, b-patch, a-patch, rbac]}
