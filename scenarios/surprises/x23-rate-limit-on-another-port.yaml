description: On Higress a rate limit patched into one port takes the default local_ratelimit from every port
rules: [X23, B10]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 80}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers:
        - {port: {number: 80, name: http-80, protocol: HTTP}, hosts: ["*"]}
        - {port: {number: 8443, name: http-8443, protocol: HTTP}, hosts: ["*"]}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: limit, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              portNumber: 8443
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch:
            operation: INSERT_BEFORE
            value:
              name: limit
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
                stat_prefix: limit
by_dialect:
  istio:
    requests:
      - name: port 80
        expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
      - name: port 8443
        port: 8443
        expect: {order: [limit, router]}
  higress:
    requests:
      - name: port 80
        expect: {exact_order: [custom_response, compressor, cors, rbac, fault, router]}
      - name: port 8443
        port: 8443
        expect: {order: [limit, router]}
