description: A ListenerSet adds a port to a Gateway that allows it
rules: [G2, G3]
dialects: istio-1.30+
proxy:
  role: gateway
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: edge}
  port: 81
  host: shop.example.com
resources:
  - backends.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: shop}
    spec:
      gatewayClassName: istio
      listeners: [{name: http, port: 80, protocol: HTTP}]
      allowedListeners: {namespaces: {from: All}}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: ListenerSet
    metadata: {name: books, namespace: pay}
    spec:
      parentRef: {name: edge, namespace: shop}
      listeners: [{name: http, port: 81, protocol: HTTP}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: books, namespace: pay}
    spec:
      parentRefs: [{kind: ListenerSet, name: books}]
      rules:
        - backendRefs: [{name: ledger, port: 80}]
requests:
  - expect: {status: 200, route: pay.books.0}
