description: A default waypoint has no metadata exchange, and its own peer metadata filter
rules: [B23, B18, L8]
dialects: istio
proxy:
  role: waypoint
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: waypoint}
  port: 80
  host: cart.shop.svc.cluster.local
resources:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: waypoint, namespace: shop}
    spec:
      gatewayClassName: istio-waypoint
      listeners: [{name: mesh, port: 15008, protocol: HBONE}]
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop, labels: {istio.io/use-waypoint: waypoint}}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
requests:
  - expect:
      filter_chain: inbound-vip|80|http|cart.shop.svc.cluster.local
      exact_network_order: [hcm]
      exact_order: [grpc_stats, fault, cors, waypoint_upstream_peer_metadata, istio.stats, router]
