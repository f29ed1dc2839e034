# Each INSERT_FIRST goes ahead of the last, so the chain is the patch order reversed.
description: Patches run resource by resource, and in written order within each
rules: [O3]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: later, namespace: istio-system}
    spec:
      priority: 1
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: third
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: earlier, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: INSERT_FIRST, value: {name: first, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: INSERT_FIRST, value: {name: second, typed_config: *lua}}
requests:
  - expect: {order: [third, second, first, mx]}
