description: With selector-based policy off, a Gateway API gateway takes only targeted resources
rules: [S4]
dialects: istio
set: {ENABLE_SELECTOR_BASED_K8S_GATEWAY_POLICY: false}
proxy: {role: gateway, namespace: shop, labels: {gateway.networking.k8s.io/gateway-name: edge}, port: 80}
resources:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: shop}
    spec:
      gatewayClassName: istio
      listeners: [{name: http, port: 80, protocol: HTTP}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: targeted, namespace: shop}
    spec:
      url: oci://registry.example.com/targeted:1
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: selected, namespace: shop}
    spec:
      url: oci://registry.example.com/selected:1
      selector: {matchLabels: {gateway.networking.k8s.io/gateway-name: edge}}
requests:
  - expect: {order: [targeted], absent: [selected]}
