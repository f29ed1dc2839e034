description: auth still runs before quota
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, labels: {istio: ingressgateway}, port: 8080}
resources: [../new]
requests:
  - name: cart
    host: shop.example.com
    expect:
      order: [auth, quota]
