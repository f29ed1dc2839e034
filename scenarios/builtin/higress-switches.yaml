description: Switches add ext_proc, grpc_stats and istio.alpn to a Higress gateway
rules: [B11, B12, B13]
dialects: higress
set: {ENABLE_GATEWAY_API_INFERENCE_EXTENSION: true, ENABLE_GRPC_STATS_FILTER: true, PILOT_ENABLE_ALPN_FILTER: true}
proxy: {role: gateway, namespace: higress-system, port: 8080}
requests:
  - expect: {order: [local_ratelimit, ext_proc, grpc_stats, istio.alpn, fault]}
