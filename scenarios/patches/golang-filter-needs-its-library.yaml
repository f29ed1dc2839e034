description: A Golang filter without a library_path is rejected, and the listener before it goes on serving
rules: [H71]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: higress-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
requests:
  - expect: {order: [auth, router]}
steps:
  - name: add the filter
    apply:
      - apiVersion: networking.istio.io/v1alpha3
        kind: EnvoyFilter
        metadata: {name: guard, namespace: higress-system}
        spec:
          wasmPhase: AUTHZ
          configPatches:
            - applyTo: HTTP_FILTER
              patch:
                operation: ADD
                value:
                  name: guard
                  typed_config:
                    "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
                    library_id: guard
                    plugin_name: guard
    rejected: library_path
    findings: [envoy-rejects]
    requests:
      - expect: {order: [auth, router], absent: [guard]}
