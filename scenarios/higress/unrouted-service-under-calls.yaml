description: A host and port under `calls` add the cluster that the gateway lacks
rules: [H57]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources: [shop.manifests.yaml, login.manifests.yaml]
requests:
  - calls: {"login.auth.svc.cluster.local:80": {status: 401}}
    expect: {status: 401, answered_by: login}
