description: Merging another member of a oneof displaces the route's action
rules: [P28, P18]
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
            operation: MERGE
            value: {direct_response: {status: 410}}
requests:
  - name: merged
    path: /search
    expect: {status: 410, route: search}
  - name: untouched
    path: /cart
    expect: {status: 200}
