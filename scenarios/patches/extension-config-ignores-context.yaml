description: An EXTENSION_CONFIG is served by name, whatever its context
rules: [P20, W8]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: rag-mcp, namespace: istio-system}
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
          patch:
            operation: INSERT_BEFORE
            value:
              name: rag-mcp
              config_discovery:
                config_source: {ads: {}}
                type_urls: [type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config]
        - applyTo: EXTENSION_CONFIG
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: ADD
            value:
              name: rag-mcp
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
                library_id: rag-mcp
                library_path: /var/lib/istio/envoy/rag-mcp.so
                plugin_name: rag-mcp
requests:
  - expect: {status: 200, order: [rag-mcp, router]}
