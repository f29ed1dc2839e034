description: A dry-run policy adds an rbac that denies nothing
rules: [B8]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: trial, namespace: istio-system, annotations: {istio.io/dry-run: "true"}}
    spec:
      action: DENY
      rules: [{}]
requests:
  - expect: {status: 200, order: [mx, rbac, router]}
