description: A DENY policy closes connections to one TCP port and leaves the other open
rules: [B19]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: db}, port: 5432, protocol: tcp}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      selector: {app: db}
      ports: [{name: tcp, port: 5432}, {name: tcp-admin, port: 5433}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-admin, namespace: shop}
    spec:
      action: DENY
      rules:
        - to: [{operation: {ports: ["5433"]}}]
requests:
  - name: open port
    expect: {order: [net.rbac, tcp_proxy]}
  - name: denied port
    port: 5433
    expect: {closed: true, answered_by: net.rbac, absent: [tcp_proxy]}
