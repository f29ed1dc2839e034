description: Traffic for a removed outbound listener falls to the catch-all chain
rules: [P14, L6]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80}, {name: http-admin, port: 9090}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: listeners, namespace: shop}
    spec:
      configPatches:
        - applyTo: LISTENER
          match: {context: SIDECAR_OUTBOUND, listener: {portNumber: 9090}}
          patch: {operation: REMOVE}
requests:
  - name: kept
    expect: {exact_network_order: [hcm]}
  - name: removed
    port: 9090
    expect: {filter_chain: virtualOutbound-catchall-tcp, absent: [hcm]}
