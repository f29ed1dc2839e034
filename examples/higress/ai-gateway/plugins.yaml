# The first two leave out the fallback's route, so that a replay is neither checked nor counted again.
apiVersion: extensions.higress.io/v1alpha1
kind: WasmPlugin
metadata: {name: ext-auth, namespace: higress-system}
spec:
  url: oci://registry.example.com/ext-auth:0.1.3
  phase: AUTHN
  priority: 410
  defaultConfig:
    route_match_regexes: [^chat$]
    authz:
      endpoint_mode: forward_auth
      endpoint: {service_name: auth.dns, service_port: 80, path: /check, request_method: GET}
      timeout: 10000
---
apiVersion: extensions.higress.io/v1alpha1
kind: WasmPlugin
metadata: {name: rate-limit, namespace: higress-system}
spec:
  url: oci://registry.example.com/rate-limit:1.0.1
  priority: 600
  defaultConfig:
    rule_name: chat
    redis: {service_name: redis.dns, service_port: 6379, password: example-password, database: 1}
  matchRules:
    - ingress: [chat]
      config:
        limit_combinations:
          - name: trial
            match: [{source: header, name: x-plan, value: trial}]
            query_limits: {per_hour: 2}
---
apiVersion: extensions.higress.io/v1alpha1
kind: WasmPlugin
metadata: {name: ai-proxy, namespace: higress-system}
spec:
  url: oci://registry.example.com/ai-proxy:2.0.3
  priority: 100
  defaultConfigDisable: true
  matchRules:
    - service: [openai.dns]
      config:
        provider: {type: openai, apiTokens: [openai-token], modelMapping: {fast: gpt-4o-mini}}
    - service: [deepseek.dns]
      config:
        provider: {type: deepseek, apiTokens: [deepseek-token], modelMapping: {fast: deepseek-chat}}
