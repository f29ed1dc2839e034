description: gRPC and WebSocket cross two proxies, and the mTLS between them
rules: [B26, CL8]
dialects: [istio-1.30]
resources:
  - mesh.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      hostnames: [shop.example.com]
      rules:
        - matches: [{path: {value: /shop.Cart}}]
          backendRefs: [{name: cart, port: 9000}]
        - backendRefs: [{name: cart, port: 80}]
requests:
  - name: gRPC between sidecars
    client: shop/web
    url: grpc://cart:9000/shop.Cart/Add
    body: apples
    expect: {served_by: shop/cart, grpc_status: OK, upstream_protocol: http2, response_body: apples}
  - name: the server's failure comes back
    client: shop/web
    url: grpc://cart:9000/shop.Cart/Add
    upstream: {grpc_status: ALREADY_EXISTS}
    expect: {served_by: shop/cart, grpc_status: ALREADY_EXISTS}
  - name: a WebSocket between sidecars
    client: shop/web
    url: http://cart/live
    protocol: websocket
    expect: {served_by: shop/cart, status: 101, echoed: true}
  - name: gRPC from outside, by ALPN
    client: outside
    url: https://shop.example.com/shop.Cart/Add
    protocol: grpc
    expect: {served_by: shop/cart, protocol: http2, grpc_status: OK}
  - name: a WebSocket from outside, under TLS
    client: outside
    url: https://shop.example.com/live
    protocol: websocket
    expect: {served_by: shop/cart, echoed: true}
  - name: a sidecar goes by the Host, and not by the address that was dialled
    client: shop/web
    url: http://cart
    host: canary
    expect: {served_by: shop/canary}
