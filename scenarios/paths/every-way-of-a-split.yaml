description: a Service and a split each lead to both versions, and a subset to one
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: networking.istio.io/v1
    kind: DestinationRule
    metadata: {name: cart, namespace: shop}
    spec:
      host: cart
      subsets: [{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}]
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: cart, namespace: shop}
    spec:
      hosts: [cart]
      http:
        - name: beta
          match: [{headers: {x-beta: {exact: 'on'}}}]
          route: [{destination: {host: cart, subset: v2}}]
        - route:
            - {weight: 99, destination: {host: cart, subset: v1}}
            - {weight: 1, destination: {host: cart, subset: v2}}
requests:
  - client: [shop/web, old/cron]
    url: http://cart.shop/
    expect: {status: 200, served_by: [shop/cart-v1, shop/cart-v2]}
  - client: shop/web
    url: http://cart/
    headers: {x-beta: 'on'}
    expect: {route: beta, served_by: shop/cart-v2}
