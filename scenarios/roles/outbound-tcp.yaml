description: Each outbound TCP service has a listener on its own address
rules: [L7, B19]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 5432, host: db.shop.svc.cluster.local, protocol: tcp}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      clusterIP: 192.0.2.10
      selector: {app: db}
      ports: [{name: tcp, port: 5432}]
  - apiVersion: v1
    kind: Service
    metadata: {name: replica, namespace: shop}
    spec:
      clusterIP: 192.0.2.11
      selector: {app: replica}
      ports: [{name: tcp, port: 5432}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: guard, namespace: shop}
    spec:
      configPatches:
        - applyTo: NETWORK_FILTER
          match: {context: SIDECAR_OUTBOUND, listener: {name: 192.0.2.10_5432}}
          patch:
            operation: INSERT_FIRST
            value:
              name: guard
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
                stat_prefix: open
requests:
  - name: db
    expect: {exact_order: [guard, istio.stats, tcp_proxy]}
  - name: replica
    host: replica.shop.svc.cluster.local
    expect: {exact_order: [istio.stats, tcp_proxy]}
