description: When cluster.name is set, the other match fields are ignored
rules: [P11]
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
          match:
            context: GATEWAY
            cluster:
              name: outbound|80||cart.shop.svc.cluster.local
              service: search.shop.svc.cluster.local
              portNumber: 9999
          patch: {operation: REMOVE}
requests:
  - name: named
    path: /cart
    expect: {status: 503}
  - name: given as service
    path: /search
    expect: {status: 200}
