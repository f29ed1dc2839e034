description: Each HTTPS server has its own chain, which a patch picks by SNI
rules: [L2, P6]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8443}
resources:
  - two-hosts.gateway.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: only-b, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener: {filterChain: {sni: b.example.com}}
          patch:
            operation: INSERT_FIRST
            value:
              name: only-b
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - name: first server
    host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {filter_chain: a.example.com, absent: [only-b]}
  - name: second server
    host: b.example.com
    tls: tls
    sni: b.example.com
    expect: {filter_chain: b.example.com, order: [only-b]}
  - name: unknown name
    host: c.example.com
    tls: tls
    sni: c.example.com
    expect: {closed: true}
