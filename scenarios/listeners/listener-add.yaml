description: An added listener serves, and no other patch touches it
rules: [P14, P24, P27]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers: [{port: {number: 8080, name: http-8080, protocol: HTTP}, hosts: ["*"]}]
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      clusterIP: 192.0.2.10
      selector: {app: db}
      ports: [{name: tcp, port: 5432}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: listeners, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: LISTENER
          match: {context: ANY}
          patch:
            operation: ADD
            value:
              name: db
              address: {socket_address: {address: 0.0.0.0, port_value: 5432}}
              filter_chains:
                - name: db
                  filters:
                    - name: envoy.filters.network.tcp_proxy
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
                        stat_prefix: db
                        cluster: outbound|5432||db.shop.svc.cluster.local
        - applyTo: NETWORK_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: guard
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
requests:
  - name: added listener
    port: 5432
    protocol: tcp
    expect: {filter_chain: db, exact_order: [tcp_proxy]}
  - name: generated listener
    expect: {exact_network_order: [guard, hcm]}
