description: jwt_authn refuses bad tokens after the AUTHN plugins and before the AUTHZ ones, and lets no token pass
rules: [B7, B1]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: istio-system}
    spec:
      jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: before-jwt, namespace: istio-system}
    spec: {url: "oci://registry.example.com/before-jwt:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: after-jwt, namespace: istio-system}
    spec: {url: "oci://registry.example.com/after-jwt:1", phase: AUTHZ}
requests:
  - name: valid
    token: valid
    expect: {status: 200, order: [before-jwt, jwt_authn, after-jwt]}
  - name: expired
    token: expired
    expect: {status: 401, answered_by: jwt_authn, order: [before-jwt], absent: [after-jwt]}
  - name: wrong issuer
    token: wrong-issuer
    expect: {status: 401, answered_by: jwt_authn}
  - name: no token
    expect: {status: 200}
