# Model-labelled: restated from Istio 1.30.3's tests/integration/security/authz_test.go.
description: a request from outside enters at the gateway, which refuses by address and answers for a host with no route
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: edge, namespace: istio-system}
    spec:
      selector: {matchLabels: {istio: ingressgateway}}
      action: DENY
      rules: [{from: [{source: {ipBlocks: [198.51.100.0/24]}}]}]
requests:
  - client: outside
    url: http://www.example.com/items?page=2
    upstream: {headers: {x-shop: open}, body: all items}
    expect:
      via: [istio-system/ingress, shop/web]
      served_by: shop/web
      upstream_headers: {':path': '/items?page=2', ':authority': www.example.com}
      response_headers: {x-shop: open}
      response_body: all items
  - name: from a blocked address
    client: outside
    url: http://www.example.com/
    from: {ip: 198.51.100.7}
    expect: {status: 403, stopped_by: ingress}
  - client: outside
    url: http://other.example.com/
    expect: {status: 404, stopped_by: ingress}
