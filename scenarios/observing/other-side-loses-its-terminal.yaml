description: A sidecar's config is rejected when an inbound chain ends in Istio's own filter, though only its outbound side is dialled
rules: [P23]
dialects: istio-1.30
proxy: {role: sidecar-outbound, namespace: shop, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: cut, namespace: shop}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}
          patch: {operation: REMOVE}
rejected: non-terminal filter named istio.metadata_exchange
