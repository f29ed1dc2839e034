# Model-labelled: restated from Istio 1.30.3's tests/integration/ambient/baseline_test.go.
description: ztunnel admits the one identity that a policy lists, and no client without one
dialects: istio-1.30
resources:
  - ambient.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: pay, namespace: shop}
    spec:
      selector: {matchLabels: {app: pay}}
      rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]}]
requests:
  - {client: shop/web, url: 'http://pay/', expect: {status: 200, via: [ztunnel, ztunnel], served_by: shop/pay}}
  - {client: {except: shop/web}, url: 'tcp://pay.shop:9090', expect: {stopped_by: ztunnel}}
