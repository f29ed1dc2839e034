description: Istio's route names and ports do not match Higress's scoped routes
rules: [D11, L3, P10]
dialects: all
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
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY, routeConfiguration: {portNumber: 8080}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-by-port, value: "yes"}}]
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-any, value: "yes"}}]
by_dialect:
  istio:
    requests:
      - path: /cart
        expect: {response_headers: {x-by-name: "yes", x-by-port: "yes", x-any: "yes"}}
  higress:
    requests:
      - path: /cart
        expect: {response_headers: {x-by-name: null, x-by-port: null, x-any: "yes"}}
    findings: [no-match]
