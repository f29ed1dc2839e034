description: A listener MERGE runs before filter patches, so they must use the name that it sets
rules: [P14, P25]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: listeners, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {name: 0.0.0.0_8080}}
          patch:
            operation: INSERT_FIRST
            value:
              name: by-old-name
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {name: public}}
          patch: {operation: INSERT_FIRST, value: {name: by-new-name, typed_config: *lua}}
        - applyTo: LISTENER
          match: {context: GATEWAY, listener: {portNumber: 8080}}
          patch: {operation: MERGE, value: {name: public}}
requests:
  - expect: {order: [by-new-name], absent: [by-old-name]}
