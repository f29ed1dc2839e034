description: Each service has its own answers, and each attempt is as the client sent it
rules: [R9]
dialects: [istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com}
resources: [edge.manifests.yaml, assistant.manifests.yaml]
upstreams:
  cart.shop.svc.cluster.local: [{status: 503}, {body: main}]
  canary.shop.svc.cluster.local: {body: spare}
requests:
  - name: the main model recovers
    method: POST
    path: /chat?v=1
    body: hello
    expect:
      response_body: main
      attempts:
        - cart.shop.svc.cluster.local
        - {service: "cart.shop.svc.cluster.local:80", method: POST, path: /chat?v=1, body: {equals: hello}}
  - name: the spare one
    headers: {x-model: spare}
    expect: {response_body: spare, attempts: [canary.shop.svc.cluster.local]}
  - name: a request's own answer is that of any service
    upstream: {status: 418}
    expect: {status: 418, attempts: 1}
