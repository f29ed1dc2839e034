description: A route patch arrives over RDS and leaves the listener alone
rules: [D11]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
requests:
  - expect: {response_headers: {x-patched: null}}
steps:
  - name: patch the routes
    apply:
      - apiVersion: networking.istio.io/v1alpha3
        kind: EnvoyFilter
        metadata: {name: headers, namespace: istio-system}
        spec:
          configPatches:
            - applyTo: HTTP_ROUTE
              match: {context: GATEWAY}
              patch:
                operation: MERGE
                value:
                  response_headers_to_add: [{header: {key: x-patched, value: "yes"}}]
    listener: kept
    requests:
      - expect: {response_headers: {x-patched: "yes"}}
