description: the gateway takes the token off the request, so the sidecar that also needs it refuses
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: staff, namespace: istio-system}
    spec: {jwtRules: [{issuer: staff.example.com, jwksUri: 'https://staff.example.com/keys'}]}
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: web, namespace: shop}
    spec:
      selector: {matchLabels: {app: web}}
      rules: [{from: [{source: {requestPrincipals: ['*']}}]}]
requests:
  - {client: ops/audit, url: 'http://web.shop/', token: valid, expect: {status: 200, served_by: shop/web}}
  - {client: outside, url: 'http://www.example.com/', token: valid, expect: {status: 403, stopped_by: shop/web}}
  - name: with an expired token
    client: outside
    url: http://www.example.com/
    token: expired
    expect: {status: 401, stopped_by: ingress, answered_by: jwt_authn}
