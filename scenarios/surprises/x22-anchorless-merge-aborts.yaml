description: A MERGE with no subFilter discards every HTTP filter patch, the Higress chart's included
rules: [X22, P31, B24]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch:
            operation: INSERT_BEFORE
            value:
              name: extra
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: tune, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: MERGE, value: {typed_config: *lua}}
findings: [merge-aborts]
by_dialect:
  istio:
    requests:
      - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router], absent: [extra]}
  higress:
    requests:
      - expect: {exact_order: [cors, rbac, local_ratelimit, fault, router], absent: [extra]}
