description: A gateway counts as CLIENT, so a SERVER plugin skips it
rules: [X25, S10]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: server-side, namespace: istio-system}
    spec:
      url: oci://registry.example.com/server-side:1
      match: [{mode: SERVER}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: client-side, namespace: istio-system}
    spec:
      url: oci://registry.example.com/client-side:1
      match: [{mode: CLIENT}]
requests:
  - expect: {order: [client-side], absent: [server-side]}
