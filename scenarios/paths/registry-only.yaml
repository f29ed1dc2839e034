# Model-labelled: restated from Istio 1.30.3's tests/integration/telemetry/policy/traffic_allow_any_test.go and pilot/common/routing.go.
description: REGISTRY_ONLY shuts one workload off from hosts outside, and leaves the others alone
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: networking.istio.io/v1
    kind: Sidecar
    metadata: {name: pay, namespace: shop}
    spec:
      workloadSelector: {labels: {app: pay}}
      outboundTrafficPolicy: {mode: REGISTRY_ONLY}
requests:
  - {client: shop/pay, url: 'http://example.org/', expect: {status: 502, stopped_by: shop/pay}}
  - client: {of: shop/*, except: [shop/pay, shop/cart-v2]}
    url: http://example.org/
    expect: {status: 200, served_by: example.org}
