description: Network filters are inserted, replaced and removed as HTTP filters are
rules: [P12, P8]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 9000, protocol: tcp}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers: [{port: {number: 9000, name: tcp-9000, protocol: TCP}, hosts: ["*"]}]
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: db, namespace: istio-system}
    spec:
      hosts: ["*"]
      gateways: [edge]
      tcp:
        - route:
            - destination: {host: db.shop.svc.cluster.local, port: {number: 5432}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: edits, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.tcp_proxy}}
          patch:
            operation: INSERT_BEFORE
            value:
              name: inner
              typed_config: &allow
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
        - applyTo: NETWORK_FILTER
          match: {context: GATEWAY}
          patch: {operation: INSERT_FIRST, value: {name: outer, typed_config: *allow}}
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: outer}}
          patch: {operation: INSERT_AFTER, value: {name: middle, typed_config: *allow}}
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: inner}}
          patch: {operation: REPLACE, value: {name: replacement, typed_config: *allow}}
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: istio.stats}}
          patch: {operation: REMOVE}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: http-only
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - expect: {exact_order: [outer, middle, replacement, tcp_proxy], absent: [http-only]}
