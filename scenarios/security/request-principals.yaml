description: A policy on request principals sees who jwt_authn verified
rules: [B7, B8]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: shop}
    spec:
      jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: alice-only, namespace: shop}
    spec:
      action: ALLOW
      rules:
        - from: [{source: {requestPrincipals: ["https://login.example.com/alice"]}}]
requests:
  - name: alice
    token: {kind: valid, subject: alice}
    expect: {status: 200, order: [jwt_authn, rbac, router]}
  - name: bob
    token: {kind: valid, subject: bob}
    expect: {status: 403, answered_by: rbac}
  - name: anonymous
    expect: {status: 403, answered_by: rbac}
