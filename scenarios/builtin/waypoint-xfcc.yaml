description: In Istio 1.30 an annotation puts the client identity filter first on a waypoint
rules: [B16]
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
    metadata: {name: waypoint, namespace: shop, annotations: {ambient.istio.io/xfcc-include-client-identity: "true"}}
    spec:
      gatewayClassName: istio-waypoint
      listeners: [{name: mesh, port: 15008, protocol: HBONE}]
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop, labels: {istio.io/use-waypoint: waypoint}}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
by_dialect:
  istio-1.27..1.29:
    requests:
      - expect: {status: 200, absent: [istio.waypoint.xfcc_client_identity]}
  istio-1.30+:
    requests:
      - expect: {order: [istio.waypoint.xfcc_client_identity, grpc_stats]}
