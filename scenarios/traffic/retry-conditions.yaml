description: A VirtualService can retry a reset, and a try that takes too long
rules: [R9]
dialects: [istio-1.30]
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - edge.manifests.yaml
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: cart, namespace: shop}
    spec:
      hosts: [cart]
      http:
        - match: [{uri: {exact: /slow}}]
          retries: {attempts: 1, perTryTimeout: 1s, retryOn: gateway-error}
          route: [{destination: {host: cart}}]
        - retries: {attempts: 3, retryOn: reset}
          route: [{destination: {host: cart}}]
requests:
  - name: two resets
    upstream: [{reset: true}, {reset: true}, {status: 201}]
    expect: {status: 201, attempts: 3}
  - name: the first try hangs
    path: /slow
    upstream: [{delay: 1h}, {status: 201}]
    expect: {status: 201, attempts: 2}
