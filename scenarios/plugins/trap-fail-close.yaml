description: A FAIL_CLOSE plugin that traps answers 503, then and from then on
rules: [W5]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: flaky, namespace: istio-system}
    spec: {url: "oci://registry.example.com/flaky:1", phase: AUTHN, failStrategy: FAIL_CLOSE}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: next, namespace: istio-system}
    spec: {url: "oci://registry.example.com/next:1", phase: AUTHZ}
stand_ins:
  flaky: {trap: true}
requests:
  - name: the request that traps
    expect: {status: 503, answered_by: flaky}
  - name: a later request
    expect: {status: 503, absent: [next, router]}
