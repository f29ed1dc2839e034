description: A proxy older than 1.25 gets the boolean `fail_open`, which also saves the request that traps
rules: [W5]
dialects: istio-1.27..1.28
proxy: {role: gateway, namespace: istio-system, proxy_version: 1.24.0, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: flaky, namespace: istio-system}
    spec: {url: "oci://registry.example.com/flaky:1", phase: AUTHN, failStrategy: FAIL_OPEN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: next, namespace: istio-system}
    spec: {url: "oci://registry.example.com/next:1", phase: AUTHZ}
stand_ins:
  flaky: {trap: true}
requests:
  - expect: {status: 200, order: [flaky, next, router]}
