description: A change to a plugin's config arrives over ECDS and leaves the listener alone
rules: [W3]
dialects: [istio-1.27, istio-1.30, higress-2.2, proposal]
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
stand_ins:
  auth: {}
requests:
  - expect: {status: 200, order: [auth, router]}
steps:
  - name: require a token
    stand_ins:
      auth: {require_header: authorization, else_status: 401}
    listener: kept
    requests:
      - name: anonymous
        expect: {status: 401, answered_by: auth}
      - name: with a token
        headers: {authorization: Bearer test}
        expect: {status: 200}
