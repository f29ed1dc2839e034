description: A DENY on a path cannot be checked on a TCP port, so it denies every connection there
rules: [AZ6]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 8080}, {name: tcp, port: 9000}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-admin, namespace: shop}
    spec:
      action: DENY
      rules: [{to: [{operation: {paths: [/admin]}}]}]
requests:
  - {name: the HTTP port, port: 8080, expect: {status: 200}}
  - {name: the TCP port, port: 9000, expect: {closed: true}}
