description: A STRICT port has no plaintext chain
rules: [L5]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: security.istio.io/v1
    kind: PeerAuthentication
    metadata: {name: default, namespace: shop}
    spec:
      mtls: {mode: STRICT}
requests:
  - name: mutual TLS
    tls: mtls
    alpn: [istio-http/1.1, istio, http/1.1]
    expect: {status: 200}
  - name: plaintext
    tls: none
    expect: {closed: true}
