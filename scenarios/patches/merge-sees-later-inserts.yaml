description: A MERGE reaches a filter that a later resource inserts, and keeps the fields that it does not set
rules: [P25, P28, P29]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: status, namespace: istio-system}
    spec:
      priority: -1
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: maintenance}}
          patch:
            operation: MERGE
            value:
              typed_config:
                "@type": &fault type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                abort: {http_status: 429}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: maintenance, namespace: istio-system}
    spec:
      priority: 1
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
              name: maintenance
              typed_config:
                "@type": *fault
                abort: {http_status: 503, percentage: {numerator: 100}}
requests:
  - expect: {status: 429, answered_by: maintenance}
