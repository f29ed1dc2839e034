description: A resource with the name of the chart's EnvoyFilter replaces it
rules: [C6]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: higress-gateway-global-custom-response, namespace: higress-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: own-errors
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - expect: {exact_order: [own-errors, compressor, cors, rbac, local_ratelimit, fault, router]}
