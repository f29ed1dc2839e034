description: rate-limit counts a user's requests in a real Redis, and refuses those past the limit
rules: [H12]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 80, host: llm.example.com}
resources:
  - ../k8s/routes.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: rate-limit, namespace: higress-system}
    spec:
      url: oci://registry.example.com/rate-limit:1.0.1
      defaultConfig:
        rule_name: chat
        redis: {service_name: redis.dns, service_port: 6379}
        limit_combinations:
          - name: ada
            match: [{source: header, name: x-user, value: ada}]
            query_limits: {per_minute: 1}
modules: {rate-limit: ../modules/rate-limit.wasm}
requests:
  - {name: first, method: POST, path: /v1/chat/completions, headers: {x-user: ada}, expect: {status: 200}}
  - name: second
    method: POST
    path: /v1/chat/completions
    headers: {x-user: ada}
    expect: {status: 429, answered_by: rate-limit}
