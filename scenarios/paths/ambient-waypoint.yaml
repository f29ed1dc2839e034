# Model-labelled: restated from Istio 1.30.3's tests/integration/ambient/baseline_test.go.
description: the waypoint enforces a policy on paths, which a client with no ztunnel goes around until the pods are STRICT
dialects: istio-1.30
resources:
  - ambient.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: no-purge, namespace: shop}
    spec:
      targetRefs: [{group: '', kind: Service, name: orders}]
      action: DENY
      rules: [{to: [{operation: {paths: [/purge]}}]}]
requests:
  - client: shop/web
    url: http://orders/items
    expect: {status: 200, via: [ztunnel, shop/waypoint, ztunnel], served_by: shop/orders}
  - {client: shop/*, url: 'http://orders/purge', expect: {status: 403, stopped_by: shop/waypoint}}
  - {client: old/cron, url: 'http://orders.shop/purge', expect: {status: 200, absent: [rbac], served_by: shop/orders}}
steps:
  - name: STRICT
    apply:
      - apiVersion: security.istio.io/v1
        kind: PeerAuthentication
        metadata: {name: default, namespace: shop}
        spec: {mtls: {mode: STRICT}}
    requests:
      - {client: '*', url: 'http://orders.shop/purge', expect: {stopped_by: [shop/waypoint, shop/orders]}}
