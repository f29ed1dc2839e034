description: REMOVE takes out the route of that name, and REPLACE does nothing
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
          patch: {operation: REMOVE}
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: cart}}
          patch:
            operation: REPLACE
            value: {name: replacement, match: {prefix: /cart}, direct_response: {status: 410}}
requests:
  - name: removed
    path: /search
    expect: {status: 404}
  - name: not replaced
    path: /cart
    expect: {status: 200, route: cart}
findings: [no-op]
