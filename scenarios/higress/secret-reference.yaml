description: The controller puts a Secret's value in place of a reference to it
rules: [H56]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - {apiVersion: v1, kind: Secret, metadata: {name: tenant, namespace: shop}, stringData: {id: example-tenant}}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: orders
      namespace: shop
      annotations: {higress.io/request-header-control-update: "x-tenant ${secret.shop/tenant.id}"}
    spec:
      rules:
        - host: shop.example.com
          http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: orders, port: {number: 80}}}}]}
findings: []
requests:
  - expect: {status: 200, upstream_headers: {x-tenant: example-tenant}}
