description: An ALLOW policy admits only the paths and methods that it lists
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
    metadata: {name: read-items, namespace: shop}
    spec:
      action: ALLOW
      rules:
        - to: [{operation: {methods: [GET], paths: ["/items/*"]}}]
requests:
  - name: allowed
    path: /items/1
    expect: {status: 200}
  - name: other method
    method: DELETE
    path: /items/1
    expect: {status: 403, answered_by: rbac}
  - name: other path
    path: /admin
    expect: {status: 403, answered_by: rbac}
