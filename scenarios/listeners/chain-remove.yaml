description: Connections for a removed filter chain are closed
rules: [P15]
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
            listener: {filterChain: {sni: b.example.com}}
          patch: {operation: REMOVE}
requests:
  - name: kept
    host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {status: 200}
  - name: removed
    host: b.example.com
    tls: tls
    sni: b.example.com
    expect: {closed: true}
