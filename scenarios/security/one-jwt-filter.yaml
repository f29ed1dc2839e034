description: Several RequestAuthentications share one jwt_authn
rules: [B7]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: istio-system}
    spec:
      jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: partner, namespace: istio-system}
    spec:
      jwtRules: [{issuer: "https://partner.example.com", jwksUri: "https://partner.example.com/jwks.json"}]
requests:
  - name: first issuer
    token: {kind: valid, issuer: "https://login.example.com"}
    expect: {status: 200, exact_order: [mx, jwt_authn, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
  - name: second issuer
    token: {kind: valid, issuer: "https://partner.example.com"}
    expect: {status: 200}
