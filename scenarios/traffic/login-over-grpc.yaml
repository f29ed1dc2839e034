description: An authorizer over gRPC redirects too, all its headers go on, and it may fail open
rules: [AZ8]
dialects: [istio-1.30]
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
      provider: {name: over-grpc}
      rules: [{}]
requests:
  - name: a stranger
    calls:
      login.shop.svc.cluster.local: {status: 302, headers: {location: "https://login.example.com/start"}, body: sign in}
    expect:
      status: 302
      answered_by: ext_authz
      response_headers: {location: "https://login.example.com/start"}
      response_body: sign in
  - name: a user
    headers: {x-user: forged}
    calls: {"*": {headers: {x-user: grace, x-role: admin}}}
    expect:
      status: 200
      upstream_headers: {x-user: grace, x-role: admin}
      calls: {login.shop.svc.cluster.local: {method: GET, path: /, headers: {x-user: forged}}}
  - name: it fails open
    path: /deny
    calls: {"*": {grpc_status: UNAVAILABLE}}
    expect: {status: 200, attempts: 1}
