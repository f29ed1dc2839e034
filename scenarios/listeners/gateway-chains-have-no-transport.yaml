description: A gateway's HTTPS chain names no transport protocol, so a patch that asks for tls misses it
rules: [L2, P6]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8443}
resources:
  - two-hosts.gateway.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: chains, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener: {filterChain: {transportProtocol: tls}}
          patch:
            operation: INSERT_FIRST
            value:
              name: by-transport
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener: {filterChain: {sni: a.example.com}}
          patch: {operation: INSERT_FIRST, value: {name: by-sni, typed_config: *lua}}
requests:
  - host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {order: [by-sni], absent: [by-transport]}
findings: [no-match]
