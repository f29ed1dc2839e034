description: A Service's port decides the version of HTTP that its pods get, whatever the client speaks
rules: [SC1, CL8]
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
        - matches: [{path: {value: /search}}]
          backendRefs: [{name: search, port: 80}]
        - backendRefs: [{name: cart, port: 80}]
requests:
  - name: h2c at both ends
    protocol: http2
    path: /search
    upstream: {body: found, trailers: {x-hits: 3}}
    expect: {protocol: http2, upstream_protocol: http2, response_body: found, response_trailers: {x-hits: 3}}
  - name: only to the backend
    path: /search
    expect: {status: 200, protocol: http1, upstream_protocol: http2}
  - name: only from the client
    protocol: http2
    expect: {status: 200, protocol: http2, upstream_protocol: http1}
