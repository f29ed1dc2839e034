description: On Higress a FAIL_OPEN plugin lets even the request that it traps on through
rules: [W5]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: flaky, namespace: higress-system}
    spec: {url: "oci://registry.example.com/flaky:1", failStrategy: FAIL_OPEN}
stand_ins:
  flaky: {trap: true}
requests:
  - expect: {status: 200, order: [flaky, router]}
