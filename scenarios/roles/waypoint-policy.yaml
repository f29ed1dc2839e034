description: A policy that targets one service guards only that chain of the waypoint
rules: [B3, B9, S5]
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
  - apiVersion: v1
    kind: Service
    metadata: {name: search, namespace: shop, labels: {istio.io/use-waypoint: waypoint}}
    spec:
      selector: {app: search}
      ports: [{name: http, port: 80}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: closed, namespace: shop}
    spec:
      action: DENY
      targetRefs: [{group: "", kind: Service, name: cart}]
      rules: [{}]
requests:
  - name: targeted service
    expect: {status: 403, answered_by: rbac}
  - name: other service
    host: search.shop.svc.cluster.local
    expect: {status: 200, absent: [rbac]}
