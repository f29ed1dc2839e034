description: An HTTPRoute whose parent is a Service routes sidecars' requests for it, and needs no ReferenceGrant
rules: [G10]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - backends.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: split, namespace: shop}
    spec:
      parentRefs: [{group: "", kind: Service, name: cart}]
      rules:
        - matches: [{path: {value: /pay}}]
          backendRefs: [{name: ledger, namespace: pay, port: 80}]
requests:
  - {name: matched, path: /pay, expect: {status: 200, cluster: "outbound|80||ledger.pay.svc.cluster.local"}}
  - {name: not matched, path: /, expect: {status: 404}}
