description: Envoy rejects a filter that the webhook appends behind the router
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
webhook:
  patch:
    listeners:
      - op: add
        path: /listeners/0/filter_chains/0/filters/0/typed_config/http_filters/-
        value: {name: hooked, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
rejected: terminal
