# Model-labelled: restated from Istio 1.30.3's tests/integration/pilot/common/routing.go.
description: a DestinationRule that turns TLS off breaks the path to a STRICT server, until it is deleted
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: PeerAuthentication
    metadata: {name: default, namespace: shop}
    spec: {mtls: {mode: STRICT}}
  - apiVersion: networking.istio.io/v1
    kind: DestinationRule
    metadata: {name: pay, namespace: shop}
    spec: {host: pay, trafficPolicy: {tls: {mode: DISABLE}}}
requests:
  - {client: shop/web, url: 'http://pay/', expect: {status: 503, reached: false, via: [shop/web, shop/pay]}}
steps:
  - name: without the rule
    delete: [DestinationRule/pay]
    requests:
      - {client: shop/web, url: 'http://pay/', expect: {status: 200, served_by: shop/pay}}
