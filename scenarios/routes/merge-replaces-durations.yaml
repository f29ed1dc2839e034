# Merged field by field, the half second of the first patch would survive.
description: A merged duration takes Go syntax and replaces the old one whole
rules: [P1, P28]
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
              vhost: {route: {name: cart}}
          patch:
            operation: MERGE
            value: {route: {timeout: 1500ms}}
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: cart}}
          patch:
            operation: MERGE
            value: {route: {timeout: 1m}}
requests:
  - path: /cart
    expect:
      cluster: outbound|80||cart.shop.svc.cluster.local
      upstream_headers: {x-envoy-expected-rq-timeout-ms: "60000"}
