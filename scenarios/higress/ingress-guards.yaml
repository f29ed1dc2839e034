description: Annotations have the gateway's default filters refuse a client, limit a route and answer a preflight
rules: [H4]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: admin
      namespace: shop
      annotations:
        nginx.ingress.kubernetes.io/whitelist-source-range: 203.0.113.0/24, 198.51.100.7
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: /admin, pathType: Prefix, backend: {service: {name: admin, port: {number: 80}}}}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: search
      namespace: shop
      annotations:
        higress.io/route-limit-rpm: "1"
        higress.io/route-limit-burst-multiplier: "1"
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: /search, pathType: Prefix, backend: {service: {name: search, port: {number: 80}}}}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: api
      namespace: shop
      annotations:
        nginx.ingress.kubernetes.io/enable-cors: "true"
        nginx.ingress.kubernetes.io/cors-allow-origin: https://*.example.com
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: /api, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}]}
requests:
  - {name: a stranger, path: /admin, expect: {status: 403, answered_by: rbac}}
  - {name: a listed address, path: /admin, from: {ip: 198.51.100.7}, expect: {status: 200}}
  - {name: the first search, path: /search, expect: {status: 200}}
  - {name: the second search, path: /search, expect: {status: 429, answered_by: local_ratelimit}}
  - method: OPTIONS
    path: /api
    headers: {origin: "https://app.example.com", access-control-request-method: PUT}
    expect: {answered_by: cors, response_headers: {access-control-allow-origin: "https://app.example.com"}}
