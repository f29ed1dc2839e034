description: A CUSTOM policy asks an HTTP provider about the paths that it lists, before any AUTHN plugin
rules: [B6, B1]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: istio, namespace: istio-system}
    data:
      mesh: |
        extensionProviders:
          - name: authz
            envoyExtAuthzHttp: {service: authz.shop.svc.cluster.local, port: 9000}
  - apiVersion: v1
    kind: Service
    metadata: {name: authz, namespace: shop}
    spec:
      selector: {app: authz}
      ports: [{name: grpc, port: 9000}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: external, namespace: istio-system}
    spec:
      action: CUSTOM
      provider: {name: authz}
      rules:
        - to: [{operation: {paths: ["/api/*"]}}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
requests:
  - name: allowed
    path: /api/items
    expect: {status: 200, order: [rbac, ext_authz, auth]}
  - name: denied
    path: /api/deny
    expect: {status: 403, answered_by: ext_authz, absent: [auth]}
  - name: not listed
    path: /public/deny
    expect: {status: 200}
