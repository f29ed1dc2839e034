description: Of two MERGEs into the connection manager, the later one sets the scalar
rules: [P28, O1]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: late, namespace: istio-system}
    spec:
      priority: 2
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}
          patch:
            operation: MERGE
            value:
              typed_config:
                "@type": &hcm
                  type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                server_name: late
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: soon, namespace: istio-system}
    spec:
      priority: 1
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}
          patch:
            operation: MERGE
            value: {typed_config: {"@type": *hcm, server_name: soon}}
requests:
  - expect: {response_headers: {server: late}}
