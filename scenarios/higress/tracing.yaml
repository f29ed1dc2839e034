description: Tracing merges into existing filters and adds none
rules: [C5, H52]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: higress-system}
    data:
      higress: |
        gzip:
          enable: true
        tracing:
          enable: true
          sampling: 100
          timeout: 500
          zipkin: {service: zipkin.tracing.svc.cluster.local, port: "9411"}
requests:
  - expect: {status: 200, exact_order: [custom_response, compressor, cors, rbac, local_ratelimit, fault, router]}
