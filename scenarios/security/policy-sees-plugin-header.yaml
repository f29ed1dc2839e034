description: A policy on a header sees what an AUTHZ plugin sets, but not what a STATS plugin does
rules: [B1, B8]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: staff, namespace: istio-system}
    spec:
      action: ALLOW
      rules: [{when: [{key: "request.headers[x-role]", values: [staff]}]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: role, namespace: istio-system}
    spec: {url: "oci://registry.example.com/role:1", phase: AUTHZ}
stand_ins:
  role: {set_header: {x-role: staff}}
requests:
  - expect: {status: 200, order: [role, rbac]}
steps:
  - name: move the plugin behind the policy
    apply:
      - apiVersion: extensions.istio.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: role, namespace: istio-system}
        spec: {url: "oci://registry.example.com/role:1", phase: STATS}
    requests:
      - expect: {status: 403, answered_by: rbac, absent: [role]}
