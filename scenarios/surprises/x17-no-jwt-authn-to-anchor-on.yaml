description: jwt_authn is no anchor until a RequestAuthentication puts it in the chain
rules: [X17, B7, P22]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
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
            operation: INSERT_BEFORE
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
requests:
  - expect: {status: 200, absent: [extra, jwt_authn]}
findings: [anchor-missing]
steps:
  - name: add a RequestAuthentication
    apply:
      - apiVersion: security.istio.io/v1
        kind: RequestAuthentication
        metadata: {name: login, namespace: istio-system}
        spec:
          jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
    requests:
      - expect: {order: [extra, jwt_authn]}
