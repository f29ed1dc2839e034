description: A phased ADD takes its slot even though its subFilter is not in the chain
rules: [M2, Q5]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.jwt_authn}
          patch:
            operation: ADD
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
requests:
  - expect: {order: [cors, extra, rbac], absent: [jwt_authn]}
