description: A default metrics provider in the mesh config gives Higress istio.stats too
rules: [B14, C6]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: higress-system}
    data:
      mesh: |
        defaultProviders:
          metrics: [prometheus]
requests:
  - expect: {order: [fault, istio.stats, router]}
