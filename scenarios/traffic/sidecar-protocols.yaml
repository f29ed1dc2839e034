description: A STRICT sidecar takes gRPC under the mesh's mTLS, and only from a certificate that it trusts
rules: [L5, CL8]
dialects: [istio-1.30]
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: stock}, port: 9000, protocol: grpc}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: stock, namespace: shop}
    spec: {selector: {app: stock}, ports: [{name: grpc, port: 9000}]}
  - apiVersion: security.istio.io/v1
    kind: PeerAuthentication
    metadata: {name: default, namespace: shop}
    spec: {mtls: {mode: STRICT}}
requests:
  - {name: trusted, expect: {grpc_status: OK, upstream_protocol: http2}}
  - {name: untrusted, client_certificate: untrusted, expect: {closed: true, attempts: 0}}
  - {name: none, client_certificate: none, expect: {closed: true, attempts: 0}}
