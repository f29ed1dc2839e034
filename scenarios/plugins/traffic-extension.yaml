description: TrafficExtensions share the slots with WasmPlugins in Istio 1.30, and are unknown to 1.27
rules: [D2, O6, W2]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: TrafficExtension
    metadata: {name: high, namespace: istio-system}
    spec:
      phase: AUTHN
      priority: 30
      wasm: {url: "oci://registry.example.com/high:1"}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: middle, namespace: istio-system}
    spec: {url: "oci://registry.example.com/middle:1", phase: AUTHN, priority: 20}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: TrafficExtension
    metadata: {name: low, namespace: istio-system}
    spec:
      phase: AUTHN
      priority: 10
      wasm: {url: "oci://registry.example.com/low:1"}
by_dialect:
  istio-1.27..1.29:
    requests:
      - expect: {order: [middle], absent: [high, low]}
    findings: [resource-ignored]
  istio-1.30+:
    requests:
      - expect: {order: [extensions.istio.io/trafficextension/istio-system.high, middle, low]}
