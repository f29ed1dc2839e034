description: Istio 1.27 gives a shared waypoint the filter of a service's plugin, but never its config
rules: [W8, S1, S5]
dialects: istio
proxy:
  role: waypoint
  namespace: infra
  labels: {gateway.networking.k8s.io/gateway-name: waypoint}
  port: 80
  host: cart.shop.svc.cluster.local
resources:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: waypoint, namespace: infra}
    spec:
      gatewayClassName: istio-waypoint
      listeners:
        - name: mesh
          port: 15008
          protocol: HBONE
          allowedRoutes: {namespaces: {from: All}}
  - apiVersion: v1
    kind: Service
    metadata:
      name: cart
      namespace: shop
      labels: {istio.io/use-waypoint: waypoint, istio.io/use-waypoint-namespace: infra}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: shop}
    spec:
      url: oci://registry.example.com/auth:1
      phase: AUTHN
      targetRefs: [{group: "", kind: Service, name: cart}]
by_dialect:
  istio-1.27..1.29: {warming: auth, findings: [ecds-missing]}
  istio-1.30+:
    requests:
      - expect: {status: 200, order: [auth, router]}
