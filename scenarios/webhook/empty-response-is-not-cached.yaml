description: A TCP-only gateway has no routes, and Pilot's cache asks the webhook about them every time
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 9000, protocol: tcp}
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
webhook:
  patch:
    listeners:
      - op: add
        path: /listeners/0/filter_chains/0/filters/0
        value:
          name: old-hook
          typed_config: &allow
            "@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC
            stat_prefix: open
  cache: pilot-0.6
requests:
  - expect: {order: [old-hook, tcp_proxy]}
webhook_counts: {calls: 3, errors: 0}
steps:
  - name: edit the webhook
    webhook:
      patch:
        listeners:
          - {op: add, path: /listeners/0/filter_chains/0/filters/0, value: {name: new-hook, typed_config: *allow}}
      cache: pilot-0.6
    requests:
      - expect: {order: [old-hook, tcp_proxy], absent: [new-hook]}
    webhook_counts: {calls: 4, errors: 0}
