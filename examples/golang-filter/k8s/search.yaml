apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: search, namespace: istio-system}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY, listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}}
      patch:
        operation: INSERT_BEFORE
        value:
          name: search
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
            library_id: example
            library_path: /var/lib/istio/envoy/filter.so
            plugin_name: rag-mcp
            plugin_config:
              "@type": type.googleapis.com/xds.type.v3.TypedStruct
              value: {index: manuals}
