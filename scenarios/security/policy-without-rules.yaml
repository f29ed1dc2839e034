description: An ALLOW policy without rules still adds an rbac, which admits nothing
rules: [B8]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: allow-nothing, namespace: istio-system}
    spec: {}
requests:
  - expect: {status: 403, exact_order: [mx, rbac]}
