description: An inbound cluster has no host in its name, yet matches the service that it serves
rules: [P11]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: v1
    kind: Service
    metadata: {name: admin, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 9090}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: clusters, namespace: shop}
    spec:
      configPatches:
        - applyTo: CLUSTER
          match: {context: SIDECAR_INBOUND, cluster: {service: cart.shop.svc.cluster.local}}
          patch: {operation: REMOVE}
requests:
  - name: removed
    expect: {status: 503}
  - name: kept
    port: 9090
    expect: {status: 200, cluster: "inbound|9090||"}
