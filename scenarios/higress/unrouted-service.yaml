description: A Service that no route names has no cluster, so a filter's call to it fails
rules: [H57]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources: [shop.manifests.yaml, login.manifests.yaml]
findings: [no-cluster]
requests:
  - expect: {status: 403, answered_by: login}
