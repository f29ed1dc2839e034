description: Only its name selects one of a waypoint's chains, because the listener has no port
rules: [L8, P6]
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
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: chains, namespace: shop}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: SIDECAR_INBOUND
            listener: {filterChain: {name: "inbound-vip|80|http|cart.shop.svc.cluster.local"}}
          patch:
            operation: INSERT_FIRST
            value:
              name: by-name
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND, listener: {portNumber: 80}}
          patch: {operation: INSERT_FIRST, value: {name: by-port, typed_config: *lua}}
requests:
  - name: named service
    expect: {order: [by-name], absent: [by-port]}
  - name: other service
    host: search.shop.svc.cluster.local
    expect: {status: 200, absent: [by-name, by-port]}
