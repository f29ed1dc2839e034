description: MERGE cannot turn a number into 0, so the filter still aborts every request
rules: [P28]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: maintenance, namespace: istio-system}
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
              name: maintenance
              typed_config:
                "@type": &fault type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                abort: {http_status: 503, percentage: {numerator: 100}}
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
                "@type": *fault
                abort: {percentage: {numerator: 0}}
requests:
  - expect: {status: 503, answered_by: maintenance}
findings: [merge-no-effect]
