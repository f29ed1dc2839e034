description: A delegate's rules take the place of the rule that names it, within that rule's match
rules: [R1, R2]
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
        - name: pay
          match: [{uri: {prefix: /pay}}]
          delegate: {name: ledger, namespace: pay}
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: ledger, namespace: pay}
    spec:
      exportTo: [shop]
      http:
        - name: outside
          match: [{uri: {prefix: /refunds}}]
          route: [{destination: {host: ledger}}]
        - name: books
          route: [{destination: {host: ledger}}]
requests:
  - {name: within, path: /pay/1, expect: {route: pay-books, cluster: "outbound|80||ledger.pay.svc.cluster.local"}}
  - {name: outside, path: /refunds, expect: {status: 404}}
