description: A route tries again until its backend recovers, or its attempts are used up
rules: [R9]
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
        - matches: [{path: {value: /retried}}]
          retry: {codes: [500, 503], attempts: 2}
          backendRefs: [{name: cart, port: 80}]
        - backendRefs: [{name: cart, port: 80}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: GRPCRoute
    metadata: {name: stock, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{method: {service: shop.Stock}}]
          backendRefs: [{name: stock, port: 9000}]
requests:
  - name: it recovers in time
    path: /retried
    upstream: [{status: 500}, {status: 503}, {body: third time}]
    expect: {status: 200, attempts: 3, response_body: third time}
  - name: it recovers too late
    path: /retried
    upstream: [{status: 500}, {status: 500}, {status: 503}, {status: 200}]
    expect: {status: 503, attempts: 3}
  - name: a status that is not listed
    path: /retried
    upstream: [{status: 502}, {status: 200}]
    expect: {status: 502, attempts: 1}
  - name: by default a 503 is not retried
    upstream: [{status: 503}, {status: 200}]
    expect: {status: 503, attempts: 1}
  - name: nor is a connection that is reset after the request
    upstream: [{reset: true}, {status: 200}]
    expect: {status: 503, attempts: 1}
  - name: but a gRPC server that is unavailable is
    protocol: grpc
    path: /shop.Stock/Count
    upstream: [{grpc_status: UNAVAILABLE}, {grpc_status: OK}]
    expect: {grpc_status: OK, attempts: 2}
