description: A sidecar's inbound side takes patches for its own context and for ANY
rules: [S8]
dialects: all
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - contexts.envoyfilter.yaml
requests:
  - expect: {order: [for-inbound, for-any], absent: [for-gateway, for-outbound]}
