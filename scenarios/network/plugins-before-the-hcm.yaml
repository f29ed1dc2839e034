description: On an HTTP chain, NETWORK plugins run before the connection manager and so before every HTTP plugin
rules: [B18, S9]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: http-authn, namespace: shop}
    spec: {url: "oci://registry.example.com/http-authn:1", phase: AUTHN, priority: 100}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: net-stats, namespace: shop}
    spec: {url: "oci://registry.example.com/net-stats:1", phase: STATS, type: NETWORK}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: net-authn, namespace: shop}
    spec: {url: "oci://registry.example.com/net-authn:1", phase: AUTHN, type: NETWORK}
requests:
  - expect: {exact_network_order: [mx, net-authn, net-stats, hcm], order: [net-stats, http-authn, router]}
