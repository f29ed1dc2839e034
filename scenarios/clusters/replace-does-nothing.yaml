description: REPLACE leaves a cluster as it is
rules: [P19]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - "../routes/shop.manifests.yaml"
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: clusters, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: CLUSTER
          match: {context: GATEWAY, cluster: {service: cart.shop.svc.cluster.local}}
          patch: {operation: REPLACE, value: {name: renamed}}
requests:
  - path: /cart
    expect: {status: 200, cluster: "outbound|80||cart.shop.svc.cluster.local"}
findings: [no-op]
