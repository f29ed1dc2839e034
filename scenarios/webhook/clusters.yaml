description: The webhook's reply replaces the clusters, so an empty list leaves the route without one
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
requests:
  - expect: {status: 200}
steps:
  - name: drop every cluster
    webhook:
      patch: {clusters: [{op: replace, path: /clusters, value: []}]}
    requests:
      - expect: {status: 503, answered_by: router}
