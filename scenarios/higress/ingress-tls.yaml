description: A TLS host falls back to the rules without a host, and ssl-passthrough hands a host's connections on unread
rules: [H5, H8]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 443, tls: tls}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: orders, namespace: shop}
    spec:
      tls: [{hosts: [shop.example.com], secretName: certificate}]
      rules:
        - host: shop.example.com
          http: {paths: [{path: /orders, pathType: Prefix, backend: {service: {name: orders, port: {number: 80}}}}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: pages, namespace: shop}
    spec:
      tls: [{secretName: certificate}]
      rules:
        - http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: pages, port: {number: 80}}}}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: vault, namespace: shop, annotations: {nginx.ingress.kubernetes.io/ssl-passthrough: "true"}}
    spec:
      rules:
        - host: vault.example.com
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: vault, port: {number: 8200}}}}]}
requests:
  - {name: a path that the host lacks, host: shop.example.com, sni: shop.example.com, expect: {route: shop/pages}}
  - {name: another name's chain, host: shop.example.com, sni: other.example.com, path: /orders, expect: {route: shop/orders}}
  - name: passed through
    host: vault.example.com
    sni: vault.example.com
    expect: {answered_by: tcp_proxy, cluster: outbound|8200||vault.shop.svc.cluster.local}
