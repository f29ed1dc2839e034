description: The webhook can add a route
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
webhook:
  patch:
    routes:
      - op: add
        path: /routes/0/virtual_hosts/0/routes/0
        value: {name: teapot, match: {prefix: /teapot}, direct_response: {status: 418}}
requests:
  - name: added route
    path: /teapot
    expect: {status: 418, route: teapot}
  - name: generated route
    expect: {status: 200, route: default}
webhook_counts: {calls: 3, errors: 0}
