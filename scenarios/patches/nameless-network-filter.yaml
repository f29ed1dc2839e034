description: Admission accepts a network filter with no name, and Envoy rejects the listener
rules: [P22]
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: nameless, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.network.sni_cluster.v3.SniCluster}
rejected: Proto constraint validation failed
findings: [missing-name]
