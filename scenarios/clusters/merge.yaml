description: MERGE can change any field of a cluster, even the name that its routes use
rules: [P19, P28]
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
          patch: {operation: MERGE, value: {name: renamed}}
        - applyTo: HTTP_ROUTE
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value: {name: renamed, match: {prefix: /renamed}, route: {cluster: renamed}}
requests:
  - name: old name
    path: /cart
    expect: {status: 503}
  - name: new name
    path: /renamed
    expect: {status: 200, cluster: renamed}
