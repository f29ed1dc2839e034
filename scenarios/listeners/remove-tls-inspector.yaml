description: Without the TLS inspector Envoy sees no SNI, and picks the chain that has no match
rules: [P13, P7, L2]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8443}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers:
        - port: {number: 8443, name: https-a, protocol: HTTPS}
          hosts: [a.example.com]
          tls: {mode: SIMPLE, credentialName: edge-cert}
        - port: {number: 8443, name: https-any, protocol: HTTPS}
          hosts: ["*"]
          tls: {mode: SIMPLE, credentialName: edge-cert}
requests:
  - host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {filter_chain: a.example.com}
steps:
  - name: remove the inspector
    apply:
      - apiVersion: networking.istio.io/v1alpha3
        kind: EnvoyFilter
        metadata: {name: no-inspector, namespace: istio-system}
        spec:
          configPatches:
            - applyTo: LISTENER_FILTER
              match: {context: GATEWAY, listener: {listenerFilter: envoy.filters.listener.tls_inspector}}
              patch: {operation: REMOVE}
    requests:
      - host: a.example.com
        tls: tls
        sni: a.example.com
        expect: {status: 200, filter_chain: default}
