description: A PERMISSIVE port has a TLS chain and a plaintext one, and a patch can pick either
rules: [L5, P6]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: transports, namespace: shop}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {transportProtocol: tls}}
          patch:
            operation: INSERT_FIRST
            value:
              name: on-tls
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {transportProtocol: raw_buffer}}
          patch: {operation: INSERT_FIRST, value: {name: on-plaintext, typed_config: *lua}}
requests:
  - name: mutual TLS
    tls: mtls
    alpn: [istio-http/1.1, istio, http/1.1]
    expect: {order: [on-tls], absent: [on-plaintext]}
  - name: plaintext
    tls: none
    expect: {order: [on-plaintext], absent: [on-tls]}
