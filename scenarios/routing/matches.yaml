description: A VirtualService matches on the query, on an absent header and without regard to case
rules: [R3, R4, R5]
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
        - name: elsewhere
          match: [{port: 9090}]
          route: [{destination: {host: cart}}]
        - name: beta
          match: [{queryParams: {v: {exact: "2"}}}]
          route: [{destination: {host: cart}}]
        - name: admin
          match: [{uri: {prefix: /admin}, ignoreUriCase: true, withoutHeaders: {x-user: {}}}]
          directResponse: {status: 401}
        - name: rest
          route: [{destination: {host: cart}}]
requests:
  - {name: the query matches, path: "/?v=2", expect: {route: beta}}
  - {name: another value, path: "/?v=3", expect: {route: rest}}
  - {name: upper case, path: /ADMIN, expect: {route: admin, status: 401}}
  - {name: the header is there, path: /admin, headers: {x-user: ann}, expect: {route: rest, status: 200}}
