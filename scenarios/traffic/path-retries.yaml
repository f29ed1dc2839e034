description: The client's sidecar retries, times out, splits and mirrors across the server's sidecar
rules: [R6, R7, R9]
dialects: [istio-1.30]
resources:
  - mesh.manifests.yaml
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: cart, namespace: shop}
    spec:
      hosts: [cart]
      http:
        - match: [{port: 80, uri: {exact: /hurried}}]
          timeout: 1s
          route: [{destination: {host: cart, port: {number: 80}}}]
        - match: [{port: 80, uri: {exact: /copied}}]
          mirror: {host: canary}
          route: [{destination: {host: cart, port: {number: 80}}}]
        - match: [{port: 80, uri: {exact: /split}}]
          route:
            - {destination: {host: cart, port: {number: 80}}, weight: 80}
            - {destination: {host: canary}, weight: 20}
        - match: [{port: 80}]
          retries: {attempts: 2, retryOn: 5xx}
          route: [{destination: {host: cart, port: {number: 80}}}]
requests:
  - name: the pod fails, resets and recovers
    client: shop/web
    url: http://cart
    upstream: [{status: 500}, {reset: true}, {body: third time}]
    expect: {served_by: shop/cart, status: 200, attempts: 3, response_body: third time}
  - name: the pod does not recover
    client: shop/web
    url: http://cart
    upstream: {status: 502}
    expect: {status: 502, attempts: 3}
  - name: the pod hangs
    client: shop/web
    url: http://cart/hurried
    upstream: {delay: 1h}
    expect: {status: 504}
  - name: a mirror
    client: shop/web
    url: http://cart/copied
    expect: {served_by: shop/cart, attempts: 1, mirrors: [canary.shop.svc.cluster.local]}
  - name: a split
    client: shop/web
    url: http://cart/split
    expect:
      served_by: [shop/cart, shop/canary]
      shares: {cart.shop.svc.cluster.local: 80, canary.shop.svc.cluster.local: 20}
