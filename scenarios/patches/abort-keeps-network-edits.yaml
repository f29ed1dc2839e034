description: A MERGE of the wrong type discards the HTTP filter edits, but not the network edits before them
rules: [P31, P25]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: edits, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: http-edit
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.cors}
          patch: {operation: MERGE, value: {typed_config: *lua}}
        - applyTo: NETWORK_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: network-edit
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
requests:
  - expect:
      exact_network_order: [network-edit, hcm]
      exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]
findings: [merge-aborts]
