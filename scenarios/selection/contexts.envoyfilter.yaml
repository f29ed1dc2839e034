apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: contexts, namespace: shop}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: ANY}
      patch:
        operation: INSERT_FIRST
        value:
          name: for-any
          typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch: {operation: INSERT_FIRST, value: {name: for-gateway, typed_config: *lua}}
    - applyTo: HTTP_FILTER
      match: {context: SIDECAR_INBOUND}
      patch: {operation: INSERT_FIRST, value: {name: for-inbound, typed_config: *lua}}
    - applyTo: HTTP_FILTER
      match: {context: SIDECAR_OUTBOUND}
      patch: {operation: INSERT_FIRST, value: {name: for-outbound, typed_config: *lua}}
