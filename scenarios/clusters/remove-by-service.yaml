description: A route whose cluster was removed answers 503
rules: [P19, P11]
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
          patch: {operation: REMOVE}
requests:
  - name: removed
    path: /cart
    expect: {status: 503}
  - name: kept
    path: /search
    expect: {status: 200}
