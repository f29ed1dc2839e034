description: An authorizer that outlasts its provider's timeout gives the status for errors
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
      provider: {name: impatient}
      rules: [{}]
requests:
  - calls: {"*": {delay: 1h}}
    expect: {status: 503, answered_by: ext_authz, attempts: 0}
