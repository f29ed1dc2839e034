description: An HTTPRoute reaches a registry as a Hostname, and a backend of Higress's own group spoils only its rule
rules: [H58]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.higress.io/v1
    kind: McpBridge
    metadata: {name: default, namespace: higress-system}
    spec: {registries: [{name: stock, type: dns, domain: stock.example.com, port: 80}]}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: higress-system}
    spec: {gatewayClassName: higress, listeners: [{name: http, port: 80, protocol: HTTP}]}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: stock, namespace: higress-system}
    spec:
      parentRefs: [{name: edge}]
      hostnames: [shop.example.com]
      rules:
        - matches: [{path: {type: PathPrefix, value: /hostname}}]
          backendRefs: [{group: networking.istio.io, kind: Hostname, name: stock.dns, port: 80}]
        - matches: [{path: {type: PathPrefix, value: /own-group}}]
          backendRefs: [{group: networking.higress.io, name: stock.dns}]
findings: [resource-ignored]
requests:
  - {path: /hostname, expect: {status: 200, cluster: outbound|80||stock.dns}}
  - {path: /own-group, expect: {status: 500}}
