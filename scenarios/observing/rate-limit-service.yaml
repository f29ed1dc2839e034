description: The rate limit filter asks the loopback fake, and a plugin behind it never sees a limited request
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: limits, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: envoy.filters.http.ratelimit
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                domain: shop
                failure_mode_deny: true
                rate_limit_service:
                  transport_api_version: V3
                  grpc_service: {envoy_grpc: {cluster_name: limits}}
        - applyTo: VIRTUAL_HOST
          match: {context: GATEWAY}
          patch:
            operation: MERGE
            value:
              rate_limits: [{actions: [{request_headers: {header_name: ":path", descriptor_key: path}}]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: billing, namespace: istio-system}
    spec: {url: "oci://registry.example.com/billing:1"}
requests:
  - name: within the limit
    expect: {status: 200, order: [ratelimit, billing]}
  - name: over the limit
    path: /over-limit
    expect: {status: 429, answered_by: ratelimit, absent: [billing]}
