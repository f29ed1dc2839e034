description: A gateway takes patches for its own context and for ANY
rules: [S8]
dialects: all
proxy: {role: gateway, namespace: shop, port: 8080}
resources:
  - contexts.envoyfilter.yaml
requests:
  - expect: {order: [for-gateway, for-any], absent: [for-inbound, for-outbound]}
