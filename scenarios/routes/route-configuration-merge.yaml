description: A route configuration takes only MERGE, which appends to its lists
rules: [P16, P28, P3]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: headers, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-first, value: "yes"}}]
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-second, value: "yes"}}]
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              response_headers_to_add: [{header: {key: x-added, value: "yes"}}]
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              response_headers_to_add: [{header: {key: x-inserted, value: "yes"}}]
requests:
  - path: /cart
    expect: {response_headers: {x-first: "yes", x-second: "yes", x-added: null, x-inserted: null}}
findings: [no-op]
