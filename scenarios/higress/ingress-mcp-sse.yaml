description: Ingresses that ask for MCP SSE sessions share one filter before the router
rules: [C5]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: shop, namespace: higress-system, annotations: {higress.io/load-balance: mcp-sse}}
    spec:
      ingressClassName: higress
      rules:
        - host: shop.example.com
          http:
            paths:
              - path: /
                pathType: Prefix
                backend:
                  service: {name: shop, port: {number: 80}}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: blog, namespace: higress-system, annotations: {higress.io/load-balance: mcp-sse}}
    spec:
      ingressClassName: higress
      rules:
        - host: blog.example.com
          http:
            paths:
              - path: /
                pathType: Prefix
                backend:
                  service: {name: blog, port: {number: 80}}
requests:
  - expect:
      exact_order:
        - custom_response
        - compressor
        - cors
        - rbac
        - local_ratelimit
        - fault
        - envoy.filters.http.mcp_sse_stateful_session
        - router
