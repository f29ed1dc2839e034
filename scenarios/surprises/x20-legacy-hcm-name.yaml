description: The connection manager's legacy name matches on Higress only
rules: [X20, D8, P8, P9]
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
                filter: {name: envoy.http_connection_manager, subFilter: {name: envoy.filters.http.router}}
          patch:
            operation: INSERT_BEFORE
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  istio:
    requests:
      - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router], absent: [extra]}
    findings: [legacy-name]
  higress:
    requests:
      - expect: {order: [extra, router]}
