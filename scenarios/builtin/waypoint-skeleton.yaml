description: On a waypoint the STATS and unphased plugins follow fault and cors
rules: [B3, B4]
dialects: all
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
    metadata: {name: in-authn, namespace: shop}
    spec:
      url: oci://registry.example.com/in-authn:1
      phase: AUTHN
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-authz, namespace: shop}
    spec:
      url: oci://registry.example.com/in-authz:1
      phase: AUTHZ
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-stats, namespace: shop}
    spec:
      url: oci://registry.example.com/in-stats:1
      phase: STATS
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: unphased, namespace: shop}
    spec:
      url: oci://registry.example.com/unphased:1
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
by_dialect:
  istio:
    requests:
      - expect: {order: [in-authn, in-authz, grpc_stats, fault, cors, in-stats, unphased, istio.stats]}
  higress:
    requests:
      - expect: {order: [in-authn, in-authz, cors, fault, in-stats, unphased, router]}
