# Network filters never take a slot, so their order here is the patch order.
description: Phased resources run first, by phase and then by wasmPriority descending, ahead of any priority
rules: [O2, Q2, M5]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: unphased, namespace: higress-system}
    spec:
      priority: -10
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}
          patch:
            operation: INSERT_BEFORE
            value:
              name: unphased
              typed_config: &allow
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: authz, namespace: higress-system}
    spec:
      wasmPhase: AUTHZ
      wasmPriority: 900
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}
          patch: {operation: INSERT_BEFORE, value: {name: authz, typed_config: *allow}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: authn-low, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 1
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}
          patch: {operation: INSERT_BEFORE, value: {name: authn-low, typed_config: *allow}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: authn-high, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 2
      priority: 10
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}
          patch: {operation: INSERT_BEFORE, value: {name: authn-high, typed_config: *allow}}
requests:
  - expect: {exact_network_order: [authn-high, authn-low, authz, unphased, hcm]}
