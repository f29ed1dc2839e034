description: A Gateway API gateway takes resources that target it from its own namespace, and untargeted ones
rules: [S4, S5, D10]
dialects: istio
proxy: {role: gateway, namespace: shop, labels: {gateway.networking.k8s.io/gateway-name: edge}, port: 80}
resources:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: shop}
    spec:
      gatewayClassName: istio
      listeners: [{name: http, port: 80, protocol: HTTP}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: targeted, namespace: shop}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: targeted
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: other-gateway, namespace: shop}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: internal}]
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: INSERT_FIRST, value: {name: other-gateway, typed_config: *lua}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: single-ref, namespace: shop}
    spec:
      url: oci://registry.example.com/single-ref:1
      phase: AUTHN
      targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: from-root, namespace: istio-system}
    spec:
      url: oci://registry.example.com/from-root:1
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: untargeted, namespace: shop}
    spec: {url: "oci://registry.example.com/untargeted:1"}
requests:
  - expect: {order: [targeted, single-ref, untargeted], absent: [other-gateway, from-root]}
