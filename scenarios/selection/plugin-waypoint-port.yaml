description: A plugin that names ports never matches a waypoint's HTTP chain
rules: [S10, S11]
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
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: with-port, namespace: shop}
    spec:
      url: oci://registry.example.com/with-port:1
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
      match: [{ports: [{number: 80}]}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: any-port, namespace: shop}
    spec:
      url: oci://registry.example.com/any-port:1
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
      match: [{mode: SERVER}]
requests:
  - expect: {order: [any-port], absent: [with-port]}
