description: Outbound HTTP services of one port share a listener and a route configuration named after it
rules: [L7, B21, P10]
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
    metadata: {name: search, namespace: shop}
    spec:
      selector: {app: search}
      ports: [{name: http, port: 80}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: outbound, namespace: shop}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_OUTBOUND, listener: {name: 0.0.0.0_80}}
          patch:
            operation: INSERT_FIRST
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
        - applyTo: ROUTE_CONFIGURATION
          match: {context: SIDECAR_OUTBOUND, routeConfiguration: {name: "80"}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-port-80, value: "yes"}}]
requests:
  - name: cart
    expect:
      exact_order: [extra, mx, grpc_stats, istio.alpn, fault, cors, istio.stats, router]
      cluster: outbound|80||cart.shop.svc.cluster.local
      response_headers: {x-port-80: "yes"}
  - name: search
    host: search.shop.svc.cluster.local
    expect: {order: [extra], cluster: "outbound|80||search.shop.svc.cluster.local"}
