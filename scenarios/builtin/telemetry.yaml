description: Under a mesh config with no default metrics provider, istio.stats needs a Telemetry
rules: [B14]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: istio, namespace: istio-system}
    data:
      mesh: |
        enableTracing: false
requests:
  - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, router]}
steps:
  - name: enable Prometheus
    apply:
      - apiVersion: telemetry.istio.io/v1
        kind: Telemetry
        metadata: {name: metrics, namespace: istio-system}
        spec:
          metrics: [{providers: [{name: prometheus}]}]
    requests:
      - expect: {exact_order: [mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
