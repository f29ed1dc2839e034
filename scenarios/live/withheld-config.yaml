description: A new listener waits for its plugin's config, then serves
rules: [W3]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
withhold: [auth]
warming: auth
steps:
  - name: release the config
    withhold: []
    requests:
      - expect: {status: 200, order: [auth, router]}
