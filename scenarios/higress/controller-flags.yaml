description: The controller's flags decide which Ingresses are served and where, and pilot's variables add filters
rules: [H53, H54]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: higress-controller, namespace: higress-system}
    spec:
      selector: {matchLabels: {app: higress-controller}}
      template:
        metadata: {labels: {app: higress-controller}}
        spec:
          containers:
            - {name: higress-core, image: "higress:2.2.4", args: [serve, --ingressClass=edge, --gatewayHttpPort=8080]}
            - name: discovery
              image: pilot:2.2.4
              args: [discovery]
              env: [{name: ENABLE_GRPC_STATS_FILTER, value: "true"}]
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: cart, namespace: shop}
    spec:
      ingressClassName: edge
      rules:
        - host: shop.example.com
          http: {paths: [{path: /cart, pathType: Prefix, backend: {service: {name: cart, port: {number: 80}}}}]}
findings: [resource-ignored]
requests:
  - {name: of its class, path: /cart, expect: {status: 200, route: shop/cart, order: [grpc_stats, router]}}
  - {name: of another, path: /orders, expect: {status: 404}}
