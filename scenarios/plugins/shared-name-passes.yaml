# With shared-name-answers.yaml, this checks that nothing carries over on a reused Envoy.
description: A plugin named gate passes, whatever another scenario tells a plugin of that name
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: gate, namespace: istio-system}
    spec: {url: "oci://registry.example.com/gate:1"}
stand_ins:
  gate: {set_header: {x-gate: passed}}
requests:
  - expect: {status: 200, order: [gate, router], upstream_headers: {x-gate: passed}}
