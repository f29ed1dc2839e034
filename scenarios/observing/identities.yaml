description: A sidecar's rbac decides by the identity on the client's certificate, and by its address
dialects: istio
proxy: {role: sidecar-inbound, namespace: books, labels: {app: ledger}, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: clerks, namespace: books}
    spec:
      rules:
        - from: [{source: {principals: [cluster.local/ns/office/sa/clerk]}}]
        - from: [{source: {namespaces: [audit]}}]
        - from: [{source: {ipBlocks: [10.1.0.0/16, "fd00::/8"]}}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-guests, namespace: books}
    spec:
      action: DENY
      rules: [{from: [{source: {remoteIpBlocks: [10.1.9.0/24]}}]}]
requests:
  - {name: in plain text, expect: {status: 403, answered_by: rbac}}
  - {name: the clerk, from: {namespace: office, service_account: clerk}, expect: {status: 200}}
  - {name: another account, from: {namespace: office, service_account: intern}, expect: {status: 403}}
  - {name: any account of audit, from: {namespace: audit}, expect: {status: 200}}
  - {name: mTLS with no stated identity, tls: mtls, expect: {status: 403}}
  - {name: an allowed address, from: {ip: 10.1.2.3}, expect: {status: 200}}
  - {name: an allowed IPv6 address, from: {ip: "fd00::7"}, expect: {status: 200}}
  - {name: a denied address, from: {namespace: office, service_account: clerk, ip: 10.1.9.1}, expect: {status: 403}}
