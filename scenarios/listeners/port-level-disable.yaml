description: A port set to DISABLE has only a plaintext chain, even in a STRICT mesh
rules: [L5]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 8080}, {name: http-metrics, port: 9090}]
  - apiVersion: security.istio.io/v1
    kind: PeerAuthentication
    metadata: {name: default, namespace: istio-system}
    spec:
      mtls: {mode: STRICT}
  - apiVersion: security.istio.io/v1
    kind: PeerAuthentication
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {matchLabels: {app: cart}}
      portLevelMtls: {"9090": {mode: DISABLE}}
      mtls: {mode: STRICT}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: on-tls, namespace: shop}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {portNumber: 9090, filterChain: {transportProtocol: tls}}
          patch:
            operation: INSERT_FIRST
            value:
              name: on-tls
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - name: disabled port
    port: 9090
    tls: none
    expect: {status: 200, absent: [on-tls]}
  - name: strict port
    tls: none
    expect: {closed: true}
findings: [no-match]
