apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: puppet, namespace: istio-system}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_FIRST
        value:
          name: puppet
          config_discovery:
            config_source: {ads: {}}
            type_urls: [type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: puppet-config, namespace: istio-system}
spec:
  configPatches:
    - applyTo: EXTENSION_CONFIG
      patch:
        operation: ADD
        value:
          name: puppet
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
            library_id: example
            library_path: /var/lib/istio/envoy/filter.so
            plugin_name: puppet
            plugin_config: {"@type": type.googleapis.com/xds.type.v3.TypedStruct, value: {level: filter}}
