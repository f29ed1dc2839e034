description: A policy's rbac takes the place of the default one
rules: [B10, B8]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-admin, namespace: higress-system}
    spec:
      action: DENY
      rules:
        - to: [{operation: {paths: [/admin]}}]
requests:
  - name: allowed
    expect: {status: 200, exact_order: [custom_response, compressor, cors, rbac, local_ratelimit, fault, router]}
  - name: denied
    path: /admin
    expect: {status: 403, answered_by: rbac}
