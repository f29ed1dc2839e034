description: Unlike a filter, a route is inserted first only where its anchor exists
rules: [P18]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: routes, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: search}}
          patch:
            operation: INSERT_FIRST
            value: {name: closed, match: {prefix: /}, direct_response: {status: 403}}
requests:
  - name: host with the anchor
    path: /cart
    expect: {status: 403, route: closed}
  - name: host without it
    host: blog.example.com
    expect: {status: 200, route: blog}
