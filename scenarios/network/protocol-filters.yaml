description: By default a Mongo port has a protocol filter and a MySQL port has none
rules: [B19]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 27017, host: db.shop.svc.cluster.local, protocol: tcp}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      clusterIP: 192.0.2.10
      selector: {app: db}
      ports: [{name: mongo, port: 27017}, {name: mysql, port: 3306}]
requests:
  - name: Mongo
    expect: {exact_order: [istio.stats, net.mongo_proxy, tcp_proxy]}
  - name: MySQL
    port: 3306
    expect: {exact_order: [istio.stats, tcp_proxy]}
