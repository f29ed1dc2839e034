description: A service outside the Sidecar scope is reached through the catch-all chain, which has no plugins
rules: [L6, B20, S11]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: v1
    kind: Service
    metadata: {name: ledger, namespace: billing}
    spec:
      selector: {app: ledger}
      ports: [{name: http, port: 9090}]
  - apiVersion: networking.istio.io/v1
    kind: Sidecar
    metadata: {name: default, namespace: shop}
    spec:
      egress: [{hosts: ["./*"]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: guard, namespace: shop}
    spec: {url: "oci://registry.example.com/guard:1", type: NETWORK}
requests:
  - name: in scope
    expect: {exact_network_order: [guard, hcm]}
  - name: out of scope
    host: ledger.billing.svc.cluster.local
    port: 9090
    expect: {filter_chain: virtualOutbound-catchall-tcp, exact_network_order: [istio.stats, tcp_proxy]}
