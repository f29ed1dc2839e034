description: A virtual host can be replaced or removed by name
rules: [P17]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: hosts, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: VIRTUAL_HOST
          match:
            context: GATEWAY
            routeConfiguration: {vhost: {name: "shop.example.com:8080"}}
          patch:
            operation: REPLACE
            value:
              name: moved
              domains: [shop.example.com]
              routes: [{name: moved, match: {prefix: /}, direct_response: {status: 410}}]
        - applyTo: VIRTUAL_HOST
          match:
            context: GATEWAY
            routeConfiguration: {vhost: {name: "blog.example.com:8080"}}
          patch: {operation: REMOVE}
requests:
  - name: replaced
    path: /cart
    expect: {status: 410, route: moved}
  - name: removed
    host: blog.example.com
    expect: {status: 404}
