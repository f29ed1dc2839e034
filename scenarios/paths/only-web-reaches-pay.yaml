# Model-labelled: restated from Istio 1.30.3's tests/integration/security/authz_test.go.
description: an ALLOW policy with one principal shuts out every other client, over HTTP and TCP
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: pay, namespace: shop}
    spec:
      selector: {matchLabels: {app: pay}}
      rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]}]
requests:
  - client: shop/web
    url: http://pay/
    expect: {status: 200, via: [shop/web, shop/pay], served_by: shop/pay}
  - client: {except: [shop/web]}
    url: http://pay.shop/
    expect: {status: 403, stopped_by: shop/pay, answered_by: rbac}
  - client: shop/web
    url: tcp://pay:9090
    expect: {served_by: shop/pay}
  - client: [ops/*, old/*]
    url: tcp://pay.shop:9090
    expect: {stopped_by: shop/pay}
