description: rag-mcp sees the header that jwt_authn sets only in a phase after it
rules: [M2, B2, B7]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: higress-system}
    spec:
      jwtRules:
        - issuer: https://login.example.com
          jwksUri: https://login.example.com/jwks.json
          outputClaimToHeaders: [{header: x-user, claim: sub}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: rag-mcp, namespace: higress-system}
    spec:
      wasmPhase: AUTHZ
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              name: rag-mcp
              typed_config: &golang
                "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
                library_id: rag-mcp
                library_path: /var/lib/istio/envoy/rag-mcp.so
                plugin_name: rag-mcp
stand_ins:
  rag-mcp: {require_header: x-user, else_status: 400}
requests:
  - token: valid
    expect: {status: 200, order: [jwt_authn, rag-mcp], upstream_headers: {x-user: tester}}
steps:
  - name: move rag-mcp to AUTHN
    apply:
      - apiVersion: networking.istio.io/v1alpha3
        kind: EnvoyFilter
        metadata: {name: rag-mcp, namespace: higress-system}
        spec:
          wasmPhase: AUTHN
          configPatches:
            - applyTo: HTTP_FILTER
              match: {context: GATEWAY}
              patch: {operation: ADD, value: {name: rag-mcp, typed_config: *golang}}
    requests:
      - token: valid
        expect: {status: 400, answered_by: rag-mcp, absent: [jwt_authn]}
