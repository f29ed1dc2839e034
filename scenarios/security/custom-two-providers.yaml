description: Two providers on one workload give no ext_authz, and one rbac in Istio 1.27 but two in 1.30
rules: [B6]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - two-providers.manifests.yaml
by_dialect:
  istio-1.27..1.29:
    requests:
      - name: not listed
        expect: {exact_order: [mx, rbac, grpc_stats, istio.alpn, fault, cors, router]}
      - name: listed
        path: /staff/1
        expect: {status: 403, answered_by: rbac}
  istio-1.30+:
    requests:
      - name: not listed
        expect: {exact_order: [mx, rbac, rbac, grpc_stats, istio.alpn, fault, cors, router]}
      - name: listed
        path: /staff/1
        expect: {status: 403, answered_by: rbac}
