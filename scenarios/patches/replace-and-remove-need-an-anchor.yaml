description: REPLACE and REMOVE without an anchor do nothing
rules: [P12]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: anchorless, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: REPLACE
            value:
              name: replacement
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch: {operation: REMOVE}
requests:
  - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
findings: [no-op]
