description: A name in a MERGE value renames the filter
rules: [P29]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: rename, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: old-name
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: old-name}}
          patch: {operation: MERGE, value: {name: new-name, typed_config: *lua}}
requests:
  - expect: {order: [new-name, mx], absent: [old-name]}
