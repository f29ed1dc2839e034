description: Inserted routes go before or after their anchor, and the first match wins
rules: [P18, P7]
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
            operation: INSERT_BEFORE
            value: {name: early, match: {prefix: /search/early}, direct_response: {status: 201}}
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: search}}
          patch:
            operation: INSERT_AFTER
            value: {name: late, match: {prefix: /search/late}, direct_response: {status: 202}}
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: search}}
          patch:
            operation: INSERT_AFTER
            value: {name: extra, match: {prefix: /extra}, direct_response: {status: 203}}
requests:
  - name: before the anchor
    path: /search/early
    expect: {status: 201, route: early}
  - name: shadowed by the anchor
    path: /search/late
    expect: {status: 200, route: search}
  - name: after the anchor
    path: /extra
    expect: {status: 203, route: extra}
