description: A NETWORK plugin guards only the first HTTPS server of a port
rules: [X26, S11, L2]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8443}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers:
        - port: {number: 8443, name: https-a, protocol: HTTPS}
          hosts: [a.example.com]
          tls: {mode: SIMPLE, credentialName: edge-cert}
        - port: {number: 8443, name: https-b, protocol: HTTPS}
          hosts: [b.example.com]
          tls: {mode: SIMPLE, credentialName: edge-cert}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: guard, namespace: istio-system}
    spec: {url: "oci://registry.example.com/guard:1", type: NETWORK}
requests:
  - name: first server
    host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {filter_chain: a.example.com, exact_network_order: [guard, hcm]}
  - name: second server
    host: b.example.com
    tls: tls
    sni: b.example.com
    expect: {filter_chain: b.example.com, exact_network_order: [hcm]}
