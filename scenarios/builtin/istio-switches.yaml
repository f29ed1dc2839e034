description: Control-plane switches take out metadata exchange and ALPN, and add sticky sessions
rules: [B5, B13, B15]
dialects: istio
set:
  PILOT_ENABLE_METADATA_EXCHANGE: false
  PILOT_ENABLE_ALPN_FILTER: false
  PILOT_ENABLE_PERSISTENT_SESSION_FILTER: true
proxy: {role: gateway, namespace: istio-system, port: 8080}
requests:
  - expect: {exact_order: [grpc_stats, fault, cors, istio.stats, stateful_session, router]}
