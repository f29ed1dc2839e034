description: A script's own calls are seen, also one that it does not wait for
dialects: [istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com}
resources: [edge.manifests.yaml, assistant.manifests.yaml]
requests:
  - name: none
    expect: {calls: {"*": 0}}
  - name: one, with the request's body
    method: POST
    headers: {x-moderate: all}
    body: {json: {prompt: hello}}
    expect:
      attempts: [cart.shop.svc.cluster.local]
      calls:
        canary.shop.svc.cluster.local:
          method: POST
          path: /check
          headers: {x-from: edge, x-moderate: null}
          body: {json: {prompt: hello}}
        audit.shop.svc.cluster.local: 0
  - name: a second as the reply leaves
    method: POST
    headers: {x-moderate: all}
    body: hello
    upstream: {headers: {x-log: all}}
    expect:
      calls: {canary.shop.svc.cluster.local: [{path: /check}, {path: /log, body: done}]}
