description: A doubled slash gets past a DENY policy, until the mesh config has the connection manager merge slashes
rules: [B26]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-admin, namespace: shop}
    spec:
      action: DENY
      rules: [{to: [{operation: {paths: [/admin], ports: ["8080"]}}]}]
requests:
  - path: /shop/../admin
    expect: {status: 403}
  - path: //admin
    expect: {status: 200}
steps:
  - name: merge slashes
    apply:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: istio, namespace: istio-system}
        data:
          mesh: |
            pathNormalization: {normalization: MERGE_SLASHES}
    requests:
      - path: //admin
        expect: {status: 403}
