description: A rule's timeouts cut off a slow backend
rules: [G6, R6]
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
        - matches: [{path: {value: /request}}]
          timeouts: {request: 200ms}
          backendRefs: [{name: cart, port: 80}]
        - matches: [{path: {value: /backend}}]
          timeouts: {backendRequest: 200ms}
          backendRefs: [{name: cart, port: 80}]
        - matches: [{path: {value: /unlimited}}]
          timeouts: {request: 0s}
          backendRefs: [{name: cart, port: 80}]
upstream: {delay: 1h}
requests:
  - name: the whole request
    path: /request
    expect: {status: 504}
  - name: the request to the backend
    path: /backend
    expect: {status: 504}
  - name: zero turns it off
    path: /unlimited
    upstream: {delay: 300ms, body: at last}
    expect: {status: 200, response_body: at last}
