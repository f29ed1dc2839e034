description: A NETWORK plugin runs on a waypoint's TCP chains but not on its HTTP ones
rules: [S11, L8]
dialects: istio
proxy:
  role: waypoint
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: waypoint}
  port: 80
  host: cart.shop.svc.cluster.local
resources:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: waypoint, namespace: shop}
    spec:
      gatewayClassName: istio-waypoint
      listeners: [{name: mesh, port: 15008, protocol: HBONE}]
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop, labels: {istio.io/use-waypoint: waypoint}}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80}, {name: tcp, port: 5432}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: guard, namespace: shop}
    spec:
      url: oci://registry.example.com/guard:1
      type: NETWORK
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
requests:
  - name: HTTP
    expect: {exact_network_order: [hcm]}
  - name: TCP
    port: 5432
    protocol: tcp
    expect: {filter_chain: "inbound-vip|5432|tcp|cart.shop.svc.cluster.local", order: [guard, tcp_proxy]}
