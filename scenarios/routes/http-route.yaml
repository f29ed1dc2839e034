description: An HTTPRoute's rules are named by namespace, name and index, and can be patched under that name
rules: [L9, P18]
dialects: istio
proxy:
  role: gateway
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: edge}
  port: 80
  host: shop.example.com
resources:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: shop}
    spec:
      gatewayClassName: istio
      listeners: [{name: http, port: 80, protocol: HTTP}]
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      hostnames: [shop.example.com]
      rules:
        - matches: [{path: {type: PathPrefix, value: /cart}}]
          backendRefs: [{name: cart, port: 80}]
        - matches: [{path: {type: PathPrefix, value: /checkout}}]
          backendRefs: [{name: cart, port: 80}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: headers, namespace: shop}
    spec:
      configPatches:
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: shop.store.1}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-checkout, value: "yes"}}]
requests:
  - name: first rule
    path: /cart
    expect:
      route: shop.store.0
      cluster: outbound|80||cart.shop.svc.cluster.local
      response_headers: {x-checkout: null}
  - name: second rule
    path: /checkout
    expect: {route: shop.store.1, response_headers: {x-checkout: "yes"}}
