description: ssl-redirect sends plain requests to https, and serves those that come that way
rules: [H4, H8]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: orders
      namespace: shop
      annotations:
        nginx.ingress.kubernetes.io/ssl-redirect: "true"
    spec:
      tls: [{hosts: [shop.example.com], secretName: certificate}]
      rules:
        - host: shop.example.com
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: orders, port: {number: 80}}}}]}
requests:
  - name: plain
    path: /cart
    expect: {status: 308, response_headers: {location: "https://shop.example.com/cart"}}
  - {name: over TLS, port: 443, tls: tls, sni: shop.example.com, expect: {status: 200, route: shop/orders}}
