description: Plugins order by phase, and within a phase by priority descending
rules: [O4]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: unphased, namespace: istio-system}
    spec: {url: "oci://registry.example.com/unphased:1", priority: 900}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: metrics, namespace: istio-system}
    spec: {url: "oci://registry.example.com/metrics:1", phase: STATS, priority: 800}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: policy, namespace: istio-system}
    spec: {url: "oci://registry.example.com/policy:1", phase: AUTHZ, priority: 700}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: authn-low, namespace: istio-system}
    spec: {url: "oci://registry.example.com/authn-low:1", phase: AUTHN, priority: 1}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: authn-top, namespace: istio-system}
    spec: {url: "oci://registry.example.com/authn-top:1", phase: AUTHN, priority: 2}
requests:
  - expect:
      order: [authn-top, authn-low, policy, metrics, unphased]
      response_order: [unphased, metrics, policy, authn-low, authn-top]
