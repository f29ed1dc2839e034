description: ai-proxy maps the model and sends the request to the provider's host, on the route that it came by
rules: [H1, H9, H12]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 80, host: llm.example.com}
resources:
  - ../k8s/routes.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: ai-proxy, namespace: higress-system}
    spec:
      url: oci://registry.example.com/ai-proxy:2.0.3
      priority: 100
      defaultConfigDisable: true
      matchRules:
        - service: [openai.dns]
          config:
            provider: {type: openai, apiTokens: [test-token], modelMapping: {fast: gpt-4o-mini}}
  # It comes after ai-proxy, and must still see the route.
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: transformer, namespace: higress-system}
    spec:
      url: oci://registry.example.com/transformer:2.0.0
      priority: 50
      matchRules:
        - ingress: [chat]
          config: {respRules: [{operate: add, headers: [{key: x-route, value: chat}]}]}
modules: {ai-proxy: ../modules/ai-proxy.wasm, transformer: ../modules/transformer.wasm}
upstream:
  headers: {content-type: application/json}
  body: '{"choices":[{"index":0,"message":{"role":"assistant","content":"Hello"}}]}'
requests:
  - method: POST
    path: /v1/chat/completions
    headers: {content-type: application/json}
    body: '{"model":"fast","messages":[{"role":"user","content":"Hi"}]}'
    expect:
      status: 200
      route: chat
      cluster: outbound|443||openai.dns
      upstream_headers: {host: api.openai.com, authorization: Bearer test-token}
      upstream_body: '"model":"gpt-4o-mini"'
      response_headers: {x-route: chat}
      response_body: Hello
