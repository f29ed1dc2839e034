# The list of protocols is split at commas and not trimmed, so the third patch matches nothing.
description: On a port of undeclared protocol, ALPN chooses between the HTTP chain and the TCP one
rules: [L5, P6]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: data, port: 8080}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: protocols, namespace: shop}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {applicationProtocols: "istio-http/1.1,istio-h2"}}
          patch:
            operation: INSERT_FIRST
            value:
              name: on-http
              typed_config: &allow
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
        - applyTo: NETWORK_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {applicationProtocols: istio}}
          patch: {operation: INSERT_FIRST, value: {name: on-tcp, typed_config: *allow}}
        - applyTo: NETWORK_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {applicationProtocols: "istio-http/1.1, istio-h2"}}
          patch: {operation: INSERT_FIRST, value: {name: with-a-space, typed_config: *allow}}
requests:
  - name: HTTP
    protocol: http
    tls: mtls
    alpn: [istio-http/1.1, istio, http/1.1]
    expect: {exact_network_order: [on-http, mx, hcm]}
  - name: TCP
    protocol: tcp
    tls: mtls
    alpn: [istio]
    expect: {exact_order: [on-tcp, mx, istio.stats, tcp_proxy]}
