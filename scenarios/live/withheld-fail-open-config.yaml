description: Higress's default config for a FAIL_OPEN plugin does not spare the listener the wait
rules: [W7]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: higress-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN, failStrategy: FAIL_OPEN}
withhold: [auth]
warming: auth
steps:
  - name: release the config
    withhold: []
    requests:
      - expect: {status: 200, order: [auth, router]}
