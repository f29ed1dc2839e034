description: Without an AuthorizationPolicy only Higress has an rbac to anchor on
rules: [X18, D7, B10]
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
                  subFilter: {name: envoy.filters.http.rbac}
          patch:
            operation: INSERT_BEFORE
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  istio:
    requests:
      - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router], absent: [extra]}
    findings: [anchor-missing]
  higress:
    requests:
      - expect: {order: [cors, extra, rbac]}
