description: A cluster added for context ANY appears once, and a REMOVE after it misses it
rules: [P19, P24, P26, P27]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: archive, namespace: shop}
    spec:
      configPatches:
        - applyTo: CLUSTER
          match: {context: ANY}
          patch:
            operation: ADD
            value:
              name: archive
              type: STATIC
              connect_timeout: 1s
              load_assignment:
                cluster_name: archive
                endpoints:
                  - lb_endpoints:
                      - endpoint:
                          address: {socket_address: {address: 192.0.2.20, port_value: 8000}}
        - applyTo: CLUSTER
          match: {context: SIDECAR_OUTBOUND, cluster: {name: archive}}
          patch: {operation: REMOVE}
        - applyTo: HTTP_ROUTE
          match: {context: SIDECAR_OUTBOUND}
          patch:
            operation: INSERT_FIRST
            value: {name: archive, match: {prefix: /archive}, route: {cluster: archive}}
requests:
  - path: /archive
    expect: {status: 200, cluster: archive}
