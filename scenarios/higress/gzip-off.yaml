description: Turning gzip off takes out the compressor
rules: [C5, C6]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: higress-system}
    data:
      higress: |
        gzip:
          enable: false
requests:
  - expect: {exact_order: [custom_response, cors, rbac, local_ratelimit, fault, router]}
