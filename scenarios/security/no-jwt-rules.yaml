description: A RequestAuthentication without rules adds no filter
rules: [B7]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: istio-system}
    spec: {jwtRules: []}
requests:
  - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
steps:
  - name: add a rule
    apply:
      - apiVersion: security.istio.io/v1
        kind: RequestAuthentication
        metadata: {name: login, namespace: istio-system}
        spec:
          jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
    requests:
      - expect: {order: [jwt_authn]}
