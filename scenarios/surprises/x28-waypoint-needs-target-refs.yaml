description: A waypoint ignores mesh-wide resources that have no target references
rules: [X28, S4]
dialects: all
proxy:
  role: waypoint
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: waypoint}
  port: 80
  host: cart.shop.svc.cluster.local
  root_namespace: istio-system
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
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: mesh-patch, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: INSERT_FIRST
            value:
              name: mesh-patch
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: mesh-plugin, namespace: istio-system}
    spec: {url: "oci://registry.example.com/mesh-plugin:1"}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: targeted, namespace: shop}
    spec:
      url: oci://registry.example.com/targeted:1
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
requests:
  - expect: {order: [targeted, router], absent: [mesh-patch, mesh-plugin]}
