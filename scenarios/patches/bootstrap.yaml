description: A BOOTSTRAP patch does nothing, and the patches beside it still apply
rules: [P21]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: bootstrap, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: BOOTSTRAP
          patch: {operation: MERGE, value: {stats_flush_interval: 10s}}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
requests:
  - expect: {status: 200, exact_order: [extra, mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
findings: [no-op]
