description: On a waypoint, route patches skip the routes that come from a VirtualService
rules: [P27]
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
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: cart, namespace: shop}
    spec:
      hosts: [cart.shop.svc.cluster.local]
      http:
        - name: cart
          route:
            - destination: {host: cart.shop.svc.cluster.local, port: {number: 80}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: headers, namespace: shop}
    spec:
      targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
      configPatches:
        - applyTo: HTTP_ROUTE
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-merged, value: "yes"}}]
requests:
  - name: with a VirtualService
    expect: {status: 200, response_headers: {x-merged: null}}
  - name: without one
    host: search.shop.svc.cluster.local
    expect: {response_headers: {x-merged: "yes"}}
