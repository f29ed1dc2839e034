description: The backends of a rule share its requests by their weights
rules: [G8, R6]
dialects: [istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com}
resources:
  - edge.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{path: {value: /release}}]
          backendRefs:
            - {name: canary, port: 80, weight: 10}
            - {name: cart, port: 80, weight: 90}
            - {name: audit, port: 80, weight: 0}
        - matches: [{path: {value: /thirds}}]
          backendRefs: [{name: cart, port: 80}, {name: canary, port: 80}, {name: cart, port: 80}]
        - matches: [{path: {value: /rare}}]
          backendRefs: [{name: cart, port: 80, weight: 999999}, {name: canary, port: 80, weight: 1}]
        - matches: [{path: {value: /broken}}]
          backendRefs: [{name: cart, port: 80, weight: 3}, {name: gone, port: 80, weight: 1}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: GRPCRoute
    metadata: {name: stock, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{method: {service: shop.Stock}}]
          backendRefs: [{name: stock, port: 9000, weight: 7}, {name: stock-next, port: 9000, weight: 3}]
requests:
  - name: a backend with no weight gets nothing
    path: /release
    expect:
      status: 200
      shares: {cart.shop.svc.cluster.local: 90, canary.shop.svc.cluster.local: 10, audit.shop.svc.cluster.local: 0}
  - name: a backend that is listed twice gets both shares
    path: /thirds
    expect: {shares: {cart.shop.svc.cluster.local: 66.7, canary.shop.svc.cluster.local: 33.3}}
  - name: one request in a million
    path: /rare
    expect: {shares: {cart.shop.svc.cluster.local: 99.9999, canary.shop.svc.cluster.local: 0.0001}}
  - name: the share of a Service that does not exist is lost
    path: /broken
    expect: {shares: {cart.shop.svc.cluster.local: 75, none: 25}}
  - name: gRPC calls are split too
    protocol: grpc
    path: /shop.Stock/Count
    expect:
      grpc_status: OK
      shares: {stock.shop.svc.cluster.local: 70, stock-next.shop.svc.cluster.local: 30}
