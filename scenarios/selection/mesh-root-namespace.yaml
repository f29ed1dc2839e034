description: The mesh ConfigMap can move the root namespace
rules: [S1]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: istio, namespace: istio-system}
    data:
      mesh: |
        rootNamespace: mesh-config
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: new-root, namespace: mesh-config}
    spec: {url: "oci://registry.example.com/new-root:1"}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: old-root, namespace: istio-system}
    spec: {url: "oci://registry.example.com/old-root:1"}
requests:
  - expect: {order: [new-root], absent: [old-root]}
