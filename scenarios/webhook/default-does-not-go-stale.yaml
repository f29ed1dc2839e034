description: Without Pilot's cache, an edit to the webhook takes effect at once
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
webhook:
  patch:
    listeners:
      - op: add
        path: /listeners/0/filter_chains/0/filters/0/typed_config/http_filters/0
        value:
          name: old-hook
          typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - expect: {order: [old-hook]}
steps:
  - name: edit the webhook
    webhook:
      patch:
        listeners:
          - op: add
            path: /listeners/0/filter_chains/0/filters/0/typed_config/http_filters/0
            value: {name: new-hook, typed_config: *lua}
    requests:
      - expect: {order: [new-hook], absent: [old-hook]}
    no_findings: [stale-cache]
    webhook_counts: {calls: 6, errors: 0}
