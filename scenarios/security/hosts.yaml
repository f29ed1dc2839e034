description: A DENY policy on a host stops a request after the AUTHZ plugins and before the STATS ones
rules: [B8, B1]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-admin, namespace: istio-system}
    spec:
      action: DENY
      rules:
        - to: [{operation: {hosts: [admin.example.com]}}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-authz, namespace: istio-system}
    spec: {url: "oci://registry.example.com/in-authz:1", phase: AUTHZ}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-stats, namespace: istio-system}
    spec: {url: "oci://registry.example.com/in-stats:1", phase: STATS}
requests:
  - name: other host
    host: shop.example.com
    expect: {status: 200, order: [in-authz, rbac, in-stats]}
  - name: denied host
    host: admin.example.com
    expect: {status: 403, answered_by: rbac, order: [in-authz], absent: [in-stats]}
