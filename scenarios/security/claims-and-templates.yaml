description: Envoy decides path templates, negated conditions and a token's nested and space-delimited claims
rules: [AZ2, AZ3, AZ9]
dialects: istio-1.28+
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: shop}
    spec:
      jwtRules:
        - {issuer: "https://login.example.com", jwksUri: "https://login.example.com/keys", spaceDelimitedClaims: [roles]}
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: cart, namespace: shop}
    spec:
      rules:
        - to: [{operation: {paths: ["/carts/{*}/items/{**}"], notMethods: [DELETE]}}]
        - when: [{key: "request.auth.claims[roles]", values: [admin]}]
        - from: [{source: {requestPrincipals: ["https://login.example.com/*"]}}]
          when: [{key: "request.auth.claims[org][team]", values: ["pay*"]}]
requests:
  - {name: within the template, path: /carts/7/items/a/b, expect: {status: 200}}
  - {name: one segment too many, path: /carts/7/8/items/a, expect: {status: 403, answered_by: rbac}}
  - {name: the excluded method, method: DELETE, path: /carts/7/items/a, expect: {status: 403}}
  - {name: one role of several, token: {claims: {roles: buyer admin}}, expect: {status: 200}}
  - {name: other roles, token: {claims: {roles: buyer administrator}}, expect: {status: 403}}
  - {name: a nested claim, token: {claims: {org: {team: payments}}}, expect: {status: 200}}
  - {name: another team, token: {claims: {org: {team: search}}}, expect: {status: 403}}
