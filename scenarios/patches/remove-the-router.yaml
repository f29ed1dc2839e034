description: Nothing stops a patch from removing the router, and Envoy rejects the result
rules: [P23]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: no-router, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: REMOVE}
rejected: terminal
findings: [missing-terminal]
