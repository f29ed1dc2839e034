description: A route's CORS policy answers preflights, and its fault aborts requests, each at its filter's place
rules: [R9]
dialects: istio
proxy: {role: gateway, namespace: shop, port: 8080, host: shop.example.com}
resources:
  - edge.manifests.yaml
  - backends.manifests.yaml
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: store, namespace: shop}
    spec:
      hosts: [shop.example.com]
      gateways: [edge]
      http:
        - match: [{uri: {prefix: /broken}}]
          fault: {abort: {httpStatus: 418, percentage: {value: 100}}}
          route: [{destination: {host: cart}}]
        - corsPolicy:
            allowOrigins: [{exact: "https://app.example.com"}]
            allowMethods: [POST, PUT]
          route: [{destination: {host: cart}}]
requests:
  - name: abort
    path: /broken
    expect: {status: 418, answered_by: fault}
  - name: preflight
    method: OPTIONS
    headers: {origin: "https://app.example.com", access-control-request-method: POST}
    expect: {status: 200, answered_by: cors, response_headers: {access-control-allow-methods: "POST,PUT"}}
  - name: preflight from another origin
    method: OPTIONS
    headers: {origin: "https://other.example.com", access-control-request-method: POST}
    expect: {answered_by: router, response_headers: {access-control-allow-origin: null}}
