description: REMOVE with no route anchor empties the virtual host
rules: [P18, P10]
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
            routeConfiguration: {vhost: {name: "shop.example.com:8080"}}
          patch: {operation: REMOVE}
requests:
  - name: cart
    path: /cart
    expect: {status: 404}
  - name: search
    path: /search
    expect: {status: 404}
  - name: other host
    host: blog.example.com
    expect: {status: 200}
