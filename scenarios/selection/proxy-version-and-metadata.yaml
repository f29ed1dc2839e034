description: proxyVersion is an unanchored search and metadata an exact match, patch by patch
rules: [S7]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, proxy_version: 1.27.3, metadata: {TIER: gold}}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: by-proxy, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, proxy: {proxyVersion: "27"}}
          patch:
            operation: INSERT_FIRST
            value:
              name: inside-version
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, proxy: {proxyVersion: "^27"}}
          patch: {operation: INSERT_FIRST, value: {name: other-version, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            proxy: {metadata: {TIER: gold}}
          patch: {operation: INSERT_FIRST, value: {name: gold, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            proxy: {metadata: {TIER: silver}}
          patch: {operation: INSERT_FIRST, value: {name: silver, typed_config: *lua}}
requests:
  - expect: {order: [gold, inside-version], absent: [other-version, silver]}
