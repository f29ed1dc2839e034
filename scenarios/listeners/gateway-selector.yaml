description: A Gateway from any namespace applies if its selector fits the proxy's labels
rules: [L9]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8443, labels: {istio: public}}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: public, namespace: shop}
    spec:
      selector: {istio: public}
      servers:
        - port: {number: 8443, name: https-8443, protocol: HTTPS}
          hosts: [a.example.com]
          tls: {mode: SIMPLE, credentialName: edge-cert}
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: private, namespace: istio-system}
    spec:
      selector: {istio: private}
      servers:
        - port: {number: 8443, name: https-8443, protocol: HTTPS}
          hosts: [b.example.com]
          tls: {mode: SIMPLE, credentialName: edge-cert}
requests:
  - name: selected
    host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {status: 200, filter_chain: a.example.com}
  - name: not selected
    host: b.example.com
    tls: tls
    sni: b.example.com
    expect: {closed: true}
