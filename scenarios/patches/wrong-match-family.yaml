description: With no admission check, a cluster match on a filter patch imposes no condition
rules: [D9, V5, V16]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, cluster: {name: no-such-cluster}}
          patch:
            operation: INSERT_FIRST
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  istio:
    requests:
      - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
    findings: [invalid-resource]
  higress:
    requests:
      - expect: {order: [extra, router]}
