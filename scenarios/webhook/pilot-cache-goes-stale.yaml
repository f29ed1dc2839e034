description: Pilot's cache hides an edit to the webhook until a resource changes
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
  cache: pilot-0.6
requests:
  - expect: {order: [old-hook]}
webhook_counts: {calls: 3, errors: 0}
steps:
  - name: edit the webhook
    webhook:
      patch:
        listeners:
          - op: add
            path: /listeners/0/filter_chains/0/filters/0/typed_config/http_filters/0
            value: {name: new-hook, typed_config: *lua}
      cache: pilot-0.6
    listener: kept
    requests:
      - expect: {order: [old-hook], absent: [new-hook]}
    findings: [stale-cache]
    webhook_counts: {calls: 3, errors: 0}
  - name: change a resource
    apply:
      - apiVersion: extensions.istio.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: auth, namespace: istio-system}
        spec: {url: "oci://registry.example.com/auth:1"}
    requests:
      - expect: {order: [new-hook, auth], absent: [old-hook]}
    no_findings: [stale-cache]
    webhook_counts: {calls: 6, errors: 0}
