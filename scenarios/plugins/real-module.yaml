description: A user's own module runs in its slot in place of the tracer
rules: [W4, H12]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: before, namespace: istio-system}
    spec: {url: "oci://registry.example.com/before:1", phase: AUTHN, priority: 3}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: own-module, namespace: istio-system}
    spec: {url: "oci://registry.example.com/own-module:1", phase: AUTHN, priority: 2}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: after, namespace: istio-system}
    spec: {url: "oci://registry.example.com/after:1", phase: AUTHN, priority: 1}
modules: {own-module: "../../wasm-plugins/dist/tracer.wasm"}
requests:
  - expect: {status: 200, order: [before, own-module, after], response_headers: {x-chainproof-module: ran}}
