# Envoy applies `failure_policy` when it builds a request's chain, so it does not save the request that hits the trap.
description: A FAIL_OPEN plugin fails the request that it traps on, and is passed over from then on
rules: [W5]
dialects: istio
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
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
  - name: the request that traps
    expect: {status: 503, answered_by: flaky}
  - name: a later request
    expect: {status: 200, order: [next, router], absent: [flaky]}
