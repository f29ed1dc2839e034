description: On outbound, a phased ADD that matches on the transport protocol misses its slot, except as proposed
rules: [X27, M7, Q9, L7]
dialects: all
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: shop}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 0
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: SIDECAR_OUTBOUND
            listener: {filterChain: {transportProtocol: raw_buffer}}
          patch:
            operation: ADD
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
rejected: terminal
by_dialect:
  proposal:
    requests:
      - expect: {order: [cors, extra, fault, router]}
