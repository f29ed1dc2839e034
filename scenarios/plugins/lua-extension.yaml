description: A Lua TrafficExtension runs inline, in its slot among the Wasm plugins
rules: [W3, S9]
dialects: istio-1.30+
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: TrafficExtension
    metadata: {name: tenant, namespace: istio-system}
    spec:
      phase: AUTHN
      priority: 20
      lua:
        inlineCode: |
          function envoy_on_request(handle)
            handle:headers():add("x-tenant", "acme")
          end
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: istio-system}
    spec: {url: "oci://registry.example.com/quota:1", phase: AUTHN, priority: 10}
stand_ins:
  quota: {require_header: x-tenant, else_status: 400}
requests:
  - expect: {status: 200, order: [tenant, quota], upstream_headers: {x-tenant: acme}}
