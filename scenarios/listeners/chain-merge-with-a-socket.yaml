description: A chain MERGE that carries a transport socket of the same name ignores the rest of its value
rules: [P15, P30]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8443}
resources:
  - two-hosts.gateway.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: chains, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: FILTER_CHAIN
          match:
            context: GATEWAY
            listener: {filterChain: {sni: a.example.com}}
          patch: {operation: MERGE, value: {name: renamed-a}}
        - applyTo: FILTER_CHAIN
          match:
            context: GATEWAY
            listener: {filterChain: {sni: b.example.com}}
          patch:
            operation: MERGE
            value:
              name: renamed-b
              transport_socket:
                name: envoy.transport_sockets.tls
                typed_config:
                  "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
                  session_timeout: 60s
requests:
  - name: name alone
    host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {filter_chain: renamed-a}
  - name: name and socket
    host: b.example.com
    tls: tls
    sni: b.example.com
    expect: {filter_chain: b.example.com}
