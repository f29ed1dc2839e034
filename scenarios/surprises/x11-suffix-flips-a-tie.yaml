description: Istio 1.30 compares suffixed names, which swaps two tied plugins
rules: [X11, O5, O6]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN, priority: 10}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth-v2, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth-v2:1", phase: AUTHN, priority: 10}
requests:
  - expect: {order: [auth, auth-v2]}
by_dialect:
  istio-1.30+:
    requests:
      - expect: {order: [auth-v2, auth]}
