description: With no priority on either, the phased ADD precedes the plugin
rules: [X4, M4]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
      wasmPhase: AUTHN
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  istio: {rejected: terminal, findings: [after-terminal]}
  higress:
    requests:
      - expect: {order: [cors, extra, auth, rbac]}
