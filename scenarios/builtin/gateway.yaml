description: A default gateway has a different chain on Istio and on Higress
rules: [B21, B25, C5, C6, D5, D6, D7]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
by_dialect:
  istio:
    requests:
      - expect:
          status: 200
          exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]
          exact_network_order: [hcm]
  higress:
    requests:
      - expect:
          status: 200
          exact_order: [custom_response, compressor, cors, rbac, local_ratelimit, fault, router]
          exact_network_order: [hcm]
