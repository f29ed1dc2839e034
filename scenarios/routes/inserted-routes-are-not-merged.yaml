description: A route MERGE runs before insertions, so it misses an inserted route
rules: [P26, P27]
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
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value: {name: health, match: {prefix: /health}, direct_response: {status: 200}}
        - applyTo: HTTP_ROUTE
          match: {context: GATEWAY}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-merged, value: "yes"}}]
requests:
  - name: generated route
    path: /cart
    expect: {response_headers: {x-merged: "yes"}}
  - name: inserted route
    path: /health
    expect: {route: health, response_headers: {x-merged: null}}
