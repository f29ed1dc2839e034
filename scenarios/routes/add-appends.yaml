description: ADD puts a route last, even if its anchor is missing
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
              vhost: {route: {name: no-such-route}}
          patch:
            operation: ADD
            value: {name: fallback, match: {prefix: /}, direct_response: {status: 410}}
requests:
  - name: known path
    path: /cart
    expect: {route: cart}
  - name: other path
    path: /other
    expect: {status: 410, route: fallback}
