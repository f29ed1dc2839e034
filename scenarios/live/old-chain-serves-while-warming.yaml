description: Until a new plugin's config arrives, the old chain serves without it
rules: [W3]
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
  - name: add a plugin and withhold its config
    apply:
      - apiVersion: extensions.istio.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: auth, namespace: istio-system}
        spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
    withhold: [auth]
    warming: auth
    requests:
      - expect: {status: 200, order: [quota], absent: [auth]}
  - name: release the config
    withhold: []
    requests:
      - expect: {order: [auth, quota]}
