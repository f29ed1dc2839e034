description: A cluster patch can single out one subset of a DestinationRule
rules: [P11]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: networking.istio.io/v1
    kind: DestinationRule
    metadata: {name: cart, namespace: shop}
    spec:
      host: cart.shop.svc.cluster.local
      subsets: [{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}]
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: cart, namespace: shop}
    spec:
      hosts: [cart.shop.svc.cluster.local]
      http:
        - name: canary
          match: [{uri: {prefix: /canary}}]
          route:
            - destination: {host: cart.shop.svc.cluster.local, subset: v2, port: {number: 80}}
        - name: stable
          route:
            - destination: {host: cart.shop.svc.cluster.local, subset: v1, port: {number: 80}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: clusters, namespace: shop}
    spec:
      configPatches:
        - applyTo: CLUSTER
          match: {context: SIDECAR_OUTBOUND, cluster: {subset: v2}}
          patch: {operation: REMOVE}
requests:
  - name: v1
    expect: {status: 200, cluster: "outbound|80|v1|cart.shop.svc.cluster.local"}
  - name: v2
    path: /canary
    expect: {status: 503, route: canary}
