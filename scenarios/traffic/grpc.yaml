description: A gRPC call keeps its message, its status and its trailers, and the gateway's own replies get a gRPC status
rules: [SC1, CL8]
dialects: [istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com, protocol: grpc}
resources:
  - edge.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: GRPCRoute
    metadata: {name: stock, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{method: {service: shop.Stock}}]
          backendRefs: [{name: stock, port: 9000}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-writes, namespace: shop}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
      action: DENY
      rules: [{to: [{operation: {paths: [/shop.Stock/Remove]}}]}]
requests:
  - name: a call that works
    path: /shop.Stock/Count
    body: apples
    upstream: {trailers: {x-cost: 2}}
    expect:
      grpc_status: OK
      upstream_protocol: http2
      upstream_headers: {":method": POST, content-type: application/grpc, te: trailers}
      upstream_body: "\0\0\0\0\x06apples"
      response_body: {equals: apples}
      response_trailers: {grpc-status: 0, x-cost: 2}
  - name: the server's own failure
    path: /shop.Stock/Count
    upstream: {grpc_status: NOT_FOUND, trailers: {grpc-message: no pears}}
    expect: {status: 200, grpc_status: NOT_FOUND, response_trailers: {grpc-message: no pears}}
  - name: a policy's denial
    path: /shop.Stock/Remove
    expect: {status: 200, grpc_status: PERMISSION_DENIED, answered_by: rbac, attempts: 0}
  - name: no route
    path: /shop.Orders/List
    expect: {grpc_status: UNIMPLEMENTED, attempts: 0}
