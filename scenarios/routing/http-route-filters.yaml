description: An HTTPRoute's most specific match wins, and its filters rewrite, redirect and set headers
rules: [G1, G6, G7, G9]
dialects: istio
proxy:
  role: gateway
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: edge}
  port: 80
  host: shop.example.com
resources:
  - backends.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: shop}
    spec:
      gatewayClassName: istio
      listeners: [{name: http, port: 80, protocol: HTTP}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{path: {value: /cart}}]
          filters:
            - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}}
            - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Tier, value: gold}]}}
          backendRefs: [{name: cart, port: 80}]
        - matches: [{path: {value: /cart}, queryParams: [{name: old, value: "1"}]}]
          filters:
            - type: RequestRedirect
              requestRedirect: {hostname: archive.example.com, path: {type: ReplacePrefixMatch, replacePrefixMatch: /2020}}
requests:
  - name: the prefix is stripped
    path: /cart/items
    expect: {route: shop.store.0, upstream_headers: {":path": /items, x-tier: gold}}
  - name: the later rule is more specific
    path: /cart/items?old=1
    expect: {route: shop.store.1, status: 302, response_headers: {location: "http://archive.example.com/2020/items?old=1"}}
  - name: a prefix ends at a slash
    path: /cartoons
    expect: {status: 404}
