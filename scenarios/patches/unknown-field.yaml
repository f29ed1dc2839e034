description: An unknown field is dropped and the rest of the patch applies
rules: [P1]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: lenient, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: extra
              typedConfig: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, noSuchField: true}
requests:
  - expect: {status: 200, order: [extra, router]}
findings: [unknown-field]
