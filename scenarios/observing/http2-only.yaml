description: A connection manager that is patched to speak only HTTP/2 is traced too
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: http2-only, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}
          patch:
            operation: MERGE
            value:
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                codec_type: HTTP2
requests:
  - expect: {status: 200, answered_by: router}
