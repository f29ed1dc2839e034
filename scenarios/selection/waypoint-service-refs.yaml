description: A plugin can target one of a waypoint's services, but an EnvoyFilter cannot
rules: [S5, S6]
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
  - apiVersion: v1
    kind: Service
    metadata: {name: search, namespace: shop, labels: {istio.io/use-waypoint: waypoint}}
    spec:
      selector: {app: search}
      ports: [{name: http, port: 80}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: cart-plugin, namespace: shop}
    spec:
      url: oci://registry.example.com/cart-plugin:1
      targetRefs: [{group: "", kind: Service, name: cart}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: cart-patch, namespace: shop}
    spec:
      targetRefs: [{group: "", kind: Service, name: cart}]
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: INSERT_FIRST
            value:
              name: cart-patch
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - name: targeted service
    expect: {order: [cart-plugin], absent: [cart-patch]}
  - name: other service
    host: search.shop.svc.cluster.local
    expect: {status: 200, absent: [cart-plugin, cart-patch]}
