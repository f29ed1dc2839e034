description: transformer changes the requests of the route that its rule names, and no others
rules: [H1, H12]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources: [../k8s/routes.yaml, ../k8s/transformer.yaml]
modules: {transformer: ../modules/transformer.wasm}
requests:
  - method: POST
    path: /orders
    headers: {x-user: ada, content-type: application/json}
    body: '{"item":"tea"}'
    expect:
      route: shop/orders
      upstream_headers: {x-customer: ada, x-user: null}
      upstream_body: ['"item": "tea"', '"channel": "web"']
  - method: POST
    path: /blog
    headers: {x-user: ada, content-type: application/json}
    body: '{"item":"tea"}'
    expect:
      order: [transformer, router]
      upstream_headers: {x-customer: null, x-user: ada}
      upstream_body: '{"item":"tea"}'
