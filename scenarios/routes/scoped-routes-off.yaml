description: With scoped routes off, Higress uses Istio's route names
rules: [L3]
dialects: higress
set: {global.enableSRDS: false}
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: headers, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY, routeConfiguration: {name: http.8080}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-by-name, value: "yes"}}]
requests:
  - path: /cart
    expect: {response_headers: {x-by-name: "yes"}}
