description: With its switch on, Istio 1.30 gives each provider a pair of filters, in name order
rules: [B6]
dialects: istio-1.30+
set: {PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS: true}
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - two-providers.manifests.yaml
requests:
  - name: allowed
    path: /staff/1
    expect:
      status: 200
      exact_order: [mx, rbac, ext_authz, rbac, ext_authz, grpc_stats, istio.alpn, fault, cors, router]
  - name: denied by partners
    path: /partners/deny
    expect: {status: 403, exact_order: [mx, rbac, ext_authz]}
  - name: denied by staff
    path: /staff/deny
    expect: {status: 403, exact_order: [mx, rbac, ext_authz, rbac, ext_authz]}
