description: An RBAC filter meant for sidecars takes the default rbac from the gateway
rules: [B10]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: sidecar-rbac, namespace: higress-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: INSERT_FIRST
            value:
              name: sidecar-rbac
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC}
requests:
  - expect: {exact_order: [custom_response, compressor, cors, local_ratelimit, fault, router]}
