description: A destination without a port takes that of its McpBridge registry
rules: [H7, H9]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.higress.io/v1
    kind: McpBridge
    metadata: {name: default, namespace: higress-system}
    spec:
      registries: [{name: llm, type: dns, domain: api.example.com, port: 443, protocol: https}]
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: chat, namespace: higress-system, annotations: {higress.io/destination: llm.dns}}
    spec:
      rules:
        - http:
            paths:
              - {path: /, pathType: Prefix, backend: {resource: {apiGroup: networking.higress.io, kind: McpBridge, name: default}}}
findings: []
requests:
  - expect: {status: 200, route: chat, cluster: outbound|443||llm.dns}
