description: An authorizer over HTTP sends a stranger to the login page, and only its listed headers go on
rules: [AZ8]
dialects: [istio-1.30]
min_envoy: "1.38" # 1.37.0 mishandles the denials and the errors of an authorizer over HTTP
proxy: {workload: shop/edge, port: 80, host: shop.example.com}
resources:
  - edge.manifests.yaml
  - login.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: login, namespace: shop}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
      action: CUSTOM
      provider: {name: over-http}
      rules: [{}]
requests:
  - name: a stranger
    calls:
      login.shop.svc.cluster.local:
        status: 302
        headers: {location: "https://login.example.com/start", set-cookie: state=1, x-debug: no session}
    expect:
      status: 302
      answered_by: ext_authz
      attempts: 0
      response_headers: {location: "https://login.example.com/start", set-cookie: state=1, x-debug: null}
  - name: a user
    headers: {x-user: forged}
    calls: {"*": {headers: {x-user: grace, x-role: admin}}}
    expect: {status: 200, upstream_headers: {x-user: grace, x-role: null}}
  - name: only 200 allows
    calls: {"login.shop.svc.cluster.local:80": {status: 202, body: accepted}}
    expect: {status: 202, answered_by: ext_authz, response_body: accepted}
  - name: the answer of another service does not count
    calls: {cart.shop.svc.cluster.local: {status: 401}}
    expect: {status: 200}
  - name: it fails closed
    calls: {"*": {reset: true}}
    expect: {status: 403, answered_by: ext_authz}
