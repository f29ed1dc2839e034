apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: rag-mcp, namespace: higress-system}
spec:
  wasmPhase: AUTHN
  wasmPriority: 420
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: ADD
        value:
          name: rag-mcp
          config_discovery:
            config_source: {ads: {}}
            type_urls: [type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config]
    - applyTo: EXTENSION_CONFIG
      patch:
        operation: ADD
        value:
          name: rag-mcp
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
            library_id: rag-mcp
            library_path: /var/lib/istio/envoy/rag-mcp.so
            plugin_name: rag-mcp
            plugin_config: {"@type": type.googleapis.com/xds.type.v3.TypedStruct, value: {index: manuals}}
