description: A default inbound sidecar exchanges metadata at both layers and has no ALPN filter
rules: [B22, B18, B13, B2]
dialects: all
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
by_dialect:
  istio:
    requests:
      - expect: {exact_order: [mx, grpc_stats, fault, cors, istio.stats, router], exact_network_order: [mx, hcm]}
  higress:
    requests:
      - expect: {exact_order: [cors, fault, router], exact_network_order: [hcm]}
