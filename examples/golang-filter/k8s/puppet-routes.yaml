apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: puppet-routes, namespace: istio-system}
spec:
  configPatches:
    - applyTo: VIRTUAL_HOST
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            puppet:
              "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.ConfigsPerRoute
              plugins_config:
                puppet: {config: {"@type": type.googleapis.com/xds.type.v3.TypedStruct, value: {level: host}}}
    - applyTo: HTTP_ROUTE
      match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: gold}}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            puppet:
              "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.ConfigsPerRoute
              plugins_config:
                puppet: {config: {"@type": type.googleapis.com/xds.type.v3.TypedStruct, value: {level: route}}}
    - applyTo: HTTP_ROUTE
      match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: quiet}}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            puppet: {"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true}
