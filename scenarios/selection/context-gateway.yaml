description: A gateway takes patches for its own context and for ANY
rules: [S8]
dialects: [istio-1.27, istio-1.30, higress-2.2, proposal]
proxy: {role: gateway, namespace: shop, port: 8080}
resources:
  - contexts.envoyfilter.yaml
requests:
  - expect: {order: [for-gateway, for-any], absent: [for-inbound, for-outbound]}
