description: A type that does not exist costs Higress that one patch, and Istio the whole resource
rules: [P2, D9, V8, V16]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: mixed, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: misspelt
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lau}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: correct
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
by_dialect:
  istio:
    requests:
      - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
    findings: [invalid-resource]
  higress:
    requests:
      - expect: {order: [correct], absent: [misspelt]}
    findings: [unknown-type]
