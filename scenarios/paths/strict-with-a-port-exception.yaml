# Model-labelled: restated from Istio 1.30.3's tests/integration/security/reachability_test.go.
description: STRICT refuses a client with no proxy, except on the port that is exempt
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: PeerAuthentication
    metadata: {name: pay, namespace: shop}
    spec:
      selector: {matchLabels: {app: pay}}
      mtls: {mode: STRICT}
      portLevelMtls: {9190: {mode: PERMISSIVE}}
requests:
  - {client: ops/audit, url: 'http://pay.shop/', expect: {status: 200, served_by: shop/pay}}
  - {client: old/cron, url: 'http://pay.shop/', expect: {closed: true, stopped_by: shop/pay}}
  - {client: old/cron, url: 'tcp://pay.shop:9090', expect: {served_by: shop/pay}}
