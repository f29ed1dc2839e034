description: An added filter chain serves, and no other patch touches it
rules: [P15, P25, P27]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8443}
resources:
  - two-hosts.gateway.yaml
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      clusterIP: 192.0.2.10
      selector: {app: db}
      ports: [{name: tcp, port: 5432}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: chains, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: FILTER_CHAIN
          match: {context: GATEWAY}
          patch:
            operation: ADD
            value:
              name: plaintext
              filter_chain_match: {transport_protocol: raw_buffer}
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
  - name: added chain
    protocol: tcp
    tls: none
    expect: {filter_chain: plaintext, exact_order: [tcp_proxy]}
  - name: generated chain
    host: a.example.com
    tls: tls
    sni: a.example.com
    expect: {exact_network_order: [guard, hcm]}
