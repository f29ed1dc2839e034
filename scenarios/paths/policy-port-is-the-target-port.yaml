# Model-labelled: restated from Istio 1.30.3's tests/integration/security/authz_test.go.
description: a policy's port is the pod's, so a DENY of the Service's port denies nothing
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: pay, namespace: shop}
    spec:
      selector: {matchLabels: {app: pay}}
      action: DENY
      rules: [{to: [{operation: {ports: ['80', '9190']}}]}]
requests:
  - {client: web, url: 'http://pay/', expect: {status: 200, served_by: pay}}
  - {client: web, url: 'tcp://pay:9090', expect: {stopped_by: pay}}
