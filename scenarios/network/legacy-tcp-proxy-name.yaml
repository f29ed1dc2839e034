description: The TCP proxy's legacy name is an anchor on Higress only
rules: [D8, P9]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 9000, protocol: tcp}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers: [{port: {number: 9000, name: tcp-9000, protocol: TCP}, hosts: ["*"]}]
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: db, namespace: istio-system}
    spec:
      hosts: ["*"]
      gateways: [edge]
      tcp:
        - route:
            - destination: {host: db.shop.svc.cluster.local, port: {number: 5432}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain: {filter: {name: envoy.tcp_proxy}}
          patch:
            operation: INSERT_BEFORE
            value:
              name: extra
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
by_dialect:
  istio:
    requests:
      - expect: {exact_order: [istio.stats, tcp_proxy]}
    findings: [legacy-name]
  higress:
    requests:
      - expect: {exact_order: [extra, tcp_proxy]}
