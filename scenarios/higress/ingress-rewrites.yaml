description: Annotations rewrite what the upstream gets, and the nginx form of one comes first
rules: [H2, H3, H4]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: api
      namespace: shop
      annotations:
        nginx.ingress.kubernetes.io/rewrite-target: /$2
        nginx.ingress.kubernetes.io/upstream-vhost: api.internal
        higress.io/upstream-vhost: hidden.internal
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: "/api(/|$)(.*)", pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: docs
      namespace: shop
      annotations:
        higress.io/rewrite-path: /manual
        higress.io/request-header-control-update: x-team docs
        higress.io/response-header-control-remove: x-secret
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: /docs, pathType: Prefix, backend: {service: {name: docs, port: {number: 80}}}}]}
upstream: {headers: {x-secret: "1"}}
findings: [resource-ignored]
requests:
  - path: /api/orders?page=2
    expect: {route: shop/api, upstream_headers: {":path": /orders?page=2, ":authority": api.internal}}
  - path: /docs/start
    expect: {upstream_headers: {":path": /manual/start, x-team: docs}, response_headers: {x-secret: null}}
  - path: /docsearch
    expect: {status: 404}
