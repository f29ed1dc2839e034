description: A sidecar's outbound side takes patches for its own context and for ANY
rules: [S8]
dialects: all
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - contexts.envoyfilter.yaml
requests:
  - expect: {order: [for-outbound, for-any], absent: [for-gateway, for-inbound]}
