description: a DENY of everything is on every inbound chain of both of cart's sidecars, catch-alls included
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: closed, namespace: shop}
    spec: {action: DENY, rules: [{}]}
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, each: true}
requests:
  - {protocol: http, expect: {status: 403, answered_by: rbac}}
  - {name: TCP, protocol: tcp, expect: {closed: true, answered_by: net.rbac}}
