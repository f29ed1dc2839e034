description: disableXEnvoyHeaders replaces the router with one that adds no x-envoy headers
rules: [C5]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: timeout, namespace: higress-system}
    spec:
      configPatches:
        - applyTo: HTTP_ROUTE
          match: {context: GATEWAY}
          patch:
            operation: MERGE
            value: {route: {timeout: 5s}}
requests:
  - expect: {upstream_headers: {x-envoy-expected-rq-timeout-ms: "5000"}}
steps:
  - name: disable the headers
    apply:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: higress-config, namespace: higress-system}
        data:
          higress: |
            disableXEnvoyHeaders: true
    requests:
      - expect:
          status: 200
          answered_by: router
          upstream_headers: {x-envoy-expected-rq-timeout-ms: null}
          response_headers: {x-envoy-upstream-service-time: null}
