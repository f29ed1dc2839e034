description: With REGISTRY_ONLY a sidecar answers 502 for an unknown host, and serves each short name of a known one
rules: [SC11, SC12, SC14]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 80}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec: {ports: [{name: http, port: 80}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: ledger, namespace: pay}
    spec: {ports: [{name: http, port: 80}]}
  - apiVersion: networking.istio.io/v1
    kind: Sidecar
    metadata: {name: default, namespace: shop}
    spec: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}
requests:
  - name: a bare name in its own namespace
    host: cart
    expect: {status: 200, route: default}
  - name: another namespace's, with that namespace
    host: ledger.pay
    expect: {status: 200, route: default}
  - name: another namespace's bare name
    host: ledger
    expect: {status: 502, route: block_all}
