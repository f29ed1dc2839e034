description: A VirtualService rewrites paths, hosts and headers, and redirects
rules: [R6, R7, R8]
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
        - match: [{uri: {prefix: /v1/}}]
          rewrite: {uri: /api/, authority: cart.internal}
          headers:
            request: {set: {x-tier: gold}, remove: [x-debug]}
            response: {add: {x-served-by: edge}}
          timeout: 5s
          route: [{destination: {host: cart}}]
        - match: [{uri: {prefix: /items/}}]
          rewrite: {uriRegexRewrite: {match: "^/items/([0-9]+)$", rewrite: '/item/\1/view'}}
          route: [{destination: {host: cart}}]
        - match: [{uri: {exact: /old}}]
          redirect: {uri: /new, scheme: https, port: 8443, redirectCode: 308}
requests:
  - name: prefix, host and headers
    path: /v1/cart
    headers: {x-tier: free, x-debug: "1"}
    expect:
      upstream_headers: {":path": /api/cart, ":authority": cart.internal, x-tier: gold, x-debug: null}
      response_headers: {x-served-by: edge}
  - name: regular expression
    path: /items/7
    expect: {upstream_headers: {":path": /item/7/view}}
  - name: redirect
    path: /old
    expect: {status: 308, response_headers: {location: "https://shop.example.com:8443/new"}}
