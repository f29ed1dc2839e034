# Model-labelled: restated from Istio 1.30.3's tests/integration/security/authz_test.go.
description: without mTLS the client has no identity, so the policy that names its namespace refuses it
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: pay, namespace: shop}
    spec:
      selector: {matchLabels: {app: pay}}
      rules: [{from: [{source: {namespaces: [shop]}}]}]
  - apiVersion: networking.istio.io/v1
    kind: DestinationRule
    metadata: {name: pay, namespace: shop}
    spec: {host: pay, trafficPolicy: {tls: {mode: DISABLE}}}
requests:
  - {client: shop/web, url: 'http://pay/', expect: {status: 403, stopped_by: shop/pay}}
