description: On-demand route discovery puts its filter ahead of cors
rules: [B17, B2]
dialects: higress
set: {global.onDemandRDS: true}
proxy: {role: gateway, namespace: higress-system, port: 8080}
requests:
  - expect: {order: [envoy.filters.http.on_demand.v3.OnDemand, cors]}
