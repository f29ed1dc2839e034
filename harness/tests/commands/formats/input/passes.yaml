description: auth runs before quota, and the policy closes /admin
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, labels: {istio: ingressgateway}, port: 8080}
resources: [../old]
requests:
  - {name: cart, host: shop.example.com, path: /cart, expect: {status: 200, order: [auth, quota]}}
  - {name: admin, host: shop.example.com, path: /admin, expect: {status: 403}}
