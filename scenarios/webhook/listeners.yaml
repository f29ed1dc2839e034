description: The webhook sees the finished chain, so its filter goes ahead of an INSERT_FIRST
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: patched, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: patched
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
webhook:
  patch:
    listeners:
      - op: add
        path: /listeners/0/filter_chains/0/filters/0/typed_config/http_filters/0
        value: {name: hooked, typed_config: *lua}
requests:
  - expect: {order: [hooked, patched, router]}
webhook_counts: {calls: 3, errors: 0}
