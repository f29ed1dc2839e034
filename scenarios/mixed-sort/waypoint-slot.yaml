# This is what the fork's code does. The Higress chart's CRD would first need targetRefs (D10).
description: A waypoint mixes as proposed, but as shipped a phased ADD lands behind its router
rules: [M7, Q10]
dialects: higress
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
    metadata: {name: auth, namespace: shop}
    spec:
      url: oci://registry.example.com/auth:1
      phase: AUTHN
      priority: 100
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: shop}
    spec:
      wasmPhase: AUTHN
      wasmPriority: 200
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: ADD
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  higress-2.2: {rejected: terminal, findings: [after-terminal]}
  proposal:
    requests:
      - expect: {order: [extra, auth, cors, router]}
