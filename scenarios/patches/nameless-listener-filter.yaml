description: Admission accepts a listener filter with no name, and Envoy rejects the listener
rules: [P22]
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: nameless, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: LISTENER_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.listener.http_inspector.v3.HttpInspector}
rejected: Proto constraint validation failed
findings: [missing-name]
