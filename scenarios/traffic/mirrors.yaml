description: A mirror gets a copy of each request that its rule forwards, or of a share of them
rules: [G7, R7]
dialects: [istio-1.27, istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com}
resources:
  - edge.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{path: {value: /one}}]
          filters: [{type: RequestMirror, requestMirror: {backendRef: {name: audit, port: 80}}}]
          backendRefs: [{name: cart, port: 80}]
        - matches: [{path: {value: /several}}]
          filters:
            - {type: RequestMirror, requestMirror: {backendRef: {name: cart, port: 80}}}
            - {type: RequestMirror, requestMirror: {backendRef: {name: audit, port: 80}, percent: 20}}
            - type: RequestMirror
              requestMirror: {backendRef: {name: canary, port: 80}, fraction: {numerator: 1, denominator: 8}}
          backendRefs: [{name: cart, port: 80}]
        - matches: [{path: {value: /off}}]
          filters:
            - {type: RequestMirror, requestMirror: {backendRef: {name: audit, port: 80}, percent: 0}}
          backendRefs: [{name: cart, port: 80}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-deletes, namespace: shop}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
      action: DENY
      rules: [{to: [{operation: {methods: [DELETE]}}]}]
requests:
  - name: one mirror
    path: /one
    expect: {status: 200, attempts: 1, mirrors: [audit.shop.svc.cluster.local]}
  - name: a request with a body
    method: POST
    path: /one
    body: two apples
    expect: {upstream_body: two apples, mirrors: [audit.shop.svc.cluster.local]}
  - name: a refused request is not copied
    method: DELETE
    path: /one
    expect: {status: 403, attempts: 0, mirrors: []}
  - name: a copy for the backend itself is no second attempt
    path: /several
    expect:
      attempts: 1
      mirrors: {cart.shop.svc.cluster.local: 100, audit.shop.svc.cluster.local: 20, canary.shop.svc.cluster.local: 12.5}
  - name: a share of nothing
    path: /off
    expect: {status: 200, mirrors: []}
