description: One bad patch leaves the old chain serving, and holds back every later change until it is gone
rules: [P23]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: istio-system}
    spec: {url: "oci://registry.example.com/quota:1", phase: AUTHZ}
requests:
  - expect: {order: [quota]}
steps:
  - name: add a filter behind the router
    apply:
      - apiVersion: networking.istio.io/v1alpha3
        kind: EnvoyFilter
        metadata: {name: extra, namespace: istio-system}
        spec:
          configPatches:
            - applyTo: HTTP_FILTER
              match: {context: GATEWAY}
              patch:
                operation: ADD
                value:
                  name: extra
                  typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
    rejected: terminal
    requests:
      - expect: {status: 200, order: [quota], absent: [extra]}
    findings: [after-terminal]
  - name: add a sound plugin
    apply:
      - apiVersion: extensions.istio.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: auth, namespace: istio-system}
        spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
    rejected: terminal
    requests:
      - expect: {status: 200, order: [quota], absent: [auth]}
  - name: delete the bad patch
    delete: [EnvoyFilter/extra]
    requests:
      - expect: {order: [auth, quota], absent: [extra]}
