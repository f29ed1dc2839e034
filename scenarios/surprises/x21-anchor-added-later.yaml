description: A patch whose anchor arrives with a later patch does nothing
rules: [X21, P22, O1]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: follower, namespace: istio-system}
    spec:
      priority: 0
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: leader}}
          patch:
            operation: INSERT_AFTER
            value:
              name: follower
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: leader, namespace: istio-system}
    spec:
      priority: 1
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: INSERT_BEFORE, value: {name: leader, typed_config: *lua}}
requests:
  - expect: {order: [leader, router], absent: [follower]}
findings: [anchor-added-later]
