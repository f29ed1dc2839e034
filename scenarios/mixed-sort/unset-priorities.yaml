description: An unset wasmPriority is 0, while a plugin without a priority follows even negative ones
rules: [M4, Q7]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: plugin-unset, namespace: higress-system}
    spec: {url: "oci://registry.example.com/plugin-unset:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: plugin-one, namespace: higress-system}
    spec: {url: "oci://registry.example.com/plugin-one:1", phase: AUTHN, priority: 1}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: plugin-minus-one, namespace: higress-system}
    spec: {url: "oci://registry.example.com/plugin-minus-one:1", phase: AUTHN, priority: -1}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: patch-unset, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              name: patch-unset
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: patch-minus-five, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      wasmPriority: -5
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: ADD, value: {name: patch-minus-five, typed_config: *lua}}
requests:
  - expect: {order: [plugin-one, patch-unset, plugin-minus-one, patch-minus-five, plugin-unset]}
