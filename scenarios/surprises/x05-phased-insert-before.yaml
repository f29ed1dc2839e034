description: An anchorless phased INSERT_BEFORE goes to the front of the chain, except as proposed
rules: [X5, M5, Q4]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN, priority: 200}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 100
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_BEFORE
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  istio:
    requests:
      - expect: {order: [extra, mx, auth]}
  higress-2.2:
    requests:
      - expect: {order: [custom_response, extra, compressor, cors, auth]}
  proposal:
    requests:
      - expect: {order: [cors, auth, extra, rbac]}
