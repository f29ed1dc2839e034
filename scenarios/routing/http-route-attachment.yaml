description: A listener takes no route from another namespace, and a backend in another needs a ReferenceGrant
rules: [G4, G5, G8]
dialects: istio
proxy:
  role: gateway
  namespace: shop
  labels: {gateway.networking.k8s.io/gateway-name: edge}
  port: 80
  host: shop.example.com
resources:
  - backends.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: shop}
    spec:
      gatewayClassName: istio
      listeners: [{name: http, port: 80, protocol: HTTP}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{path: {value: /pay}}]
          backendRefs: [{name: ledger, namespace: pay, port: 80}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: books, namespace: pay}
    spec:
      parentRefs: [{name: edge, namespace: shop}]
      rules:
        - backendRefs: [{name: ledger, port: 80}]
findings: [resource-ignored]
requests:
  - {name: no grant, path: /pay, expect: {route: shop.store.0, status: 500}}
  - {name: the other namespace's route, path: /books, expect: {status: 404}}
