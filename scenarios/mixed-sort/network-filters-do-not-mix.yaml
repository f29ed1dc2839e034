description: A phased network filter follows its anchor and does not sort with NETWORK plugins
rules: [M5, Q11]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: guard, namespace: higress-system}
    spec: {url: "oci://registry.example.com/guard:1", phase: AUTHZ, priority: 1, type: NETWORK}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 900
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}
          patch:
            operation: INSERT_BEFORE
            value:
              name: extra
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
requests:
  - expect: {exact_network_order: [guard, extra, hcm]}
