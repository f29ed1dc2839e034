description: Falling back takes out a guard that only the webhook adds
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
webhook:
  patch:
    listeners:
      - op: add
        path: /listeners/0/filter_chains/0/filters/0/typed_config/http_filters/0
        value:
          name: guard
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                function envoy_on_request(handle)
                  handle:respond({[":status"] = "401"}, "")
                end
requests:
  - expect: {status: 401, answered_by: guard}
steps:
  - name: the webhook breaks
    webhook: {fault: status-500, on_error: fall-back}
    requests:
      - expect: {status: 200, absent: [guard]}
    findings: [webhook-failed]
    webhook_counts: {calls: 6, errors: 3}
