description: A proxy without the gateway-name label ignores resources that have target references
rules: [S3]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, labels: {}}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: targeted, namespace: istio-system}
    spec:
      url: oci://registry.example.com/targeted:1
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: targeted-patch, namespace: istio-system}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: targeted-patch
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: untargeted, namespace: istio-system}
    spec: {url: "oci://registry.example.com/untargeted:1"}
requests:
  - expect: {order: [untargeted], absent: [targeted, targeted-patch]}
