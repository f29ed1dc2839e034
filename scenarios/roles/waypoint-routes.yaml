description: A waypoint takes the routes of a service's first VirtualService in 1.27, and of all of them since
rules: [WP4]
dialects: istio
proxy:
  role: waypoint
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: waypoint}
  port: 80
  host: cart.shop.svc.cluster.local
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop, labels: {istio.io/use-waypoint: waypoint}}
    spec: {ports: [{name: http, port: 80}]}
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: a, namespace: shop}
    spec:
      hosts: [cart]
      http: [{name: first, match: [{uri: {prefix: /a}}], route: [{destination: {host: cart}}]}]
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: b, namespace: shop}
    spec:
      hosts: [cart]
      http: [{name: second, match: [{uri: {prefix: /b}}], route: [{destination: {host: cart}}]}]
requests:
  - path: /a
    expect: {status: 200, route: first}
  - path: /b
    expect: {status: 200, route: second}
by_dialect:
  istio-1.27:
    requests:
      - path: /a
        expect: {status: 200, route: first}
      - path: /b
        expect: {status: 404}
