description: A network ADD lands behind the connection manager
rules: [P12, P23]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              name: extra
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
rejected: terminal
findings: [after-terminal]
