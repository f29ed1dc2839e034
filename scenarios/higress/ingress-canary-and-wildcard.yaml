description: A canary takes the requests with its cookie, and a wildcard host takes the paths that a host lacks
rules: [H5, H6]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: orders
      namespace: shop
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: /orders, pathType: Prefix, backend: {service: {name: orders, port: {number: 80}}}}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: orders-next
      namespace: shop
      annotations:
        nginx.ingress.kubernetes.io/canary: "true"
        nginx.ingress.kubernetes.io/canary-by-cookie: beta
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: /orders, pathType: Prefix, backend: {service: {name: orders-next, port: {number: 80}}}}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: pages
      namespace: shop
    spec:
      rules:
        - host: "*.example.com"
          http:
            paths:
              - {path: /, pathType: Prefix, backend: {service: {name: pages, port: {number: 80}}}}
              - {path: /about, pathType: Prefix, backend: {service: {name: pages, port: {number: 80}}}}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: blog
      namespace: shop
    spec:
      rules:
        - host: blog.example.com
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: blog, port: {number: 80}}}}]}
requests:
  - {name: with the cookie, path: /orders, headers: {cookie: "a=b; beta=always"}, expect: {route: shop/orders-next}}
  - {name: with another value, path: /orders, headers: {cookie: beta=never}, expect: {route: shop/orders}}
  - {path: /about, expect: {route: shop/pages}}
  - {name: a host's own catch-all goes first, host: blog.example.com, path: /about, expect: {route: shop/blog}}
