description: On a path, a reply streams through every proxy, each service has its answers, and calls are seen
dialects: [istio-1.31]
resources: [mesh.manifests.yaml, assistant.manifests.yaml]
upstreams:
  cart.shop.svc.cluster.local: {headers: {x-log: all}, chunks: [one, two]}
  canary.shop.svc.cluster.local: {body: spare}
requests:
  - name: the main model
    client: outside
    url: http://shop.example.com
    expect:
      served_by: shop/cart
      streamed: true
      response_body_order: [router, router, moderator]
      response_body: {equals: onetwo}
      attempts: [cart.shop.svc.cluster.local]
      calls: {canary.shop.svc.cluster.local: {path: /log}}
  - name: the spare one
    client: outside
    url: http://shop.example.com
    headers: {x-model: spare}
    expect: {response_body: {equals: spare}, calls: {"*": 0}}
