apiVersion: networking.istio.io/v1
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
