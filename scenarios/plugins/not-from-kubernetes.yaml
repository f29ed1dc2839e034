description: Istio 1.30 makes no filter of a WasmPlugin that comes from another config source
rules: [O7]
dialects: istio-1.30+
set: {configSource.kubernetes: false}
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: plugin, namespace: istio-system}
    spec: {url: "oci://registry.example.com/plugin:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: TrafficExtension
    metadata: {name: extension, namespace: istio-system}
    spec:
      phase: AUTHN
      priority: 1
      wasm: {url: "oci://registry.example.com/extension:1"}
requests:
  - expect: {order: [extension], absent: [plugin]}
findings: [resource-ignored]
