description: When the webhook answers with JSON that is not Envoy config, the untransformed config is served
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
webhook: {fault: invalid-config, on_error: fall-back}
requests:
  - expect: {status: 200, exact_order: [mx, auth, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
findings: [webhook-failed]
webhook_counts: {calls: 3, errors: 3}
