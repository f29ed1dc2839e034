# With shared-name-passes.yaml, this checks that nothing carries over on a reused Envoy.
description: A plugin named gate answers, whatever another scenario tells a plugin of that name
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: gate, namespace: istio-system}
    spec: {url: "oci://registry.example.com/gate:1"}
stand_ins:
  gate: {answer: 418}
requests:
  - expect: {status: 418, answered_by: gate, absent: [router]}
