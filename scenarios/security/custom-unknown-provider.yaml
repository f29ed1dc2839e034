description: An unknown provider gives no ext_authz, and an rbac that denies what the policy lists
rules: [B6]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: external, namespace: istio-system}
    spec:
      action: CUSTOM
      provider: {name: missing}
      rules:
        - to: [{operation: {paths: ["/api/*"]}}]
requests:
  - name: listed
    path: /api/items
    expect: {status: 403, answered_by: rbac}
  - name: not listed
    expect: {status: 200, exact_order: [mx, rbac, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
