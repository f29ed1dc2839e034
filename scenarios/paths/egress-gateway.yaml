# Model-labelled: restated from Istio 1.30.3's tests/integration/security/authz_test.go.
description: an egress gateway takes mTLS from the sidecars, and lets only one of them out
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: egress, namespace: istio-system}
    spec:
      selector: {matchLabels: {istio: egressgateway}}
      template:
        metadata:
          labels: {istio: egressgateway, sidecar.istio.io/inject: 'true'}
          annotations: {inject.istio.io/templates: gateway}
        spec: {serviceAccountName: egress, containers: [{name: istio-proxy, image: auto}]}
  - apiVersion: v1
    kind: Service
    metadata: {name: egress, namespace: istio-system}
    spec:
      selector: {istio: egressgateway}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: networking.istio.io/v1
    kind: ServiceEntry
    metadata: {name: bank, namespace: shop}
    spec: {hosts: [bank.example.org], resolution: DNS, ports: [{number: 80, name: http, protocol: HTTP}]}
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: egress, namespace: shop}
    spec:
      selector: {istio: egressgateway}
      servers:
        - {port: {number: 80, name: mtls, protocol: HTTPS}, hosts: [bank.example.org], tls: {mode: ISTIO_MUTUAL}}
  - apiVersion: networking.istio.io/v1
    kind: DestinationRule
    metadata: {name: egress, namespace: shop}
    spec:
      host: egress.istio-system.svc.cluster.local
      trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: bank.example.org}}
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: bank, namespace: shop}
    spec:
      hosts: [bank.example.org]
      gateways: [mesh, egress]
      http:
        - {match: [{gateways: [mesh]}], route: [{destination: {host: egress.istio-system.svc.cluster.local}}]}
        - {match: [{gateways: [egress]}], route: [{destination: {host: bank.example.org}}]}
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: egress, namespace: istio-system}
    spec:
      selector: {matchLabels: {istio: egressgateway}}
      rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/pay]}}]}]
requests:
  - client: shop/pay
    url: http://bank.example.org/
    expect: {status: 200, via: [shop/pay, istio-system/egress], served_by: bank.example.org}
  - client: shop/web
    url: http://bank.example.org/
    expect: {status: 403, stopped_by: istio-system/egress}
