description: AUDIT, DENY and ALLOW each get an rbac, in that order
rules: [B8]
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
    kind: AuthorizationPolicy
    metadata: {name: allow, namespace: shop}
    spec:
      action: ALLOW
      rules:
        - to: [{operation: {paths: ["/items/*"]}}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: deny, namespace: shop}
    spec:
      action: DENY
      rules:
        - to: [{operation: {paths: [/items/secret]}}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: audit, namespace: shop}
    spec:
      action: AUDIT
      rules: [{}]
requests:
  - name: allowed
    path: /items/1
    expect: {status: 200, exact_order: [mx, rbac, rbac, rbac, grpc_stats, fault, cors, istio.stats, router]}
  - name: denied
    path: /items/secret
    expect: {status: 403, exact_order: [mx, rbac, rbac]}
  - name: not allowed
    path: /other
    expect: {status: 403, exact_order: [mx, rbac, rbac, rbac]}
