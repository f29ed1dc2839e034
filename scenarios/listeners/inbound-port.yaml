description: On virtualInbound, portNumber is compared with the chain's destination port
rules: [L4, P5, P6]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}, {name: http-admin, port: 9090}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: ports, namespace: shop}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND, listener: {portNumber: 8080}}
          patch:
            operation: INSERT_FIRST
            value:
              name: by-port
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND, listener: {portNumber: 15006}}
          patch: {operation: INSERT_FIRST, value: {name: by-socket-port, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {name: 0.0.0.0_9090}}
          patch: {operation: INSERT_FIRST, value: {name: by-chain-name, typed_config: *lua}}
requests:
  - name: port 8080
    expect: {filter_chain: 0.0.0.0_8080, order: [by-port], absent: [by-socket-port, by-chain-name]}
  - name: port 9090
    port: 9090
    expect: {filter_chain: 0.0.0.0_9090, order: [by-chain-name], absent: [by-port, by-socket-port]}
