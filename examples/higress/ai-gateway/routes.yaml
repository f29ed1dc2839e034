# Chats go to OpenAI. One that has failed there comes back with a header, and goes to DeepSeek.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: chat
  namespace: higress-system
  annotations: {higress.io/destination: openai.dns}
spec:
  ingressClassName: higress
  rules:
    - host: llm.example.com
      http:
        paths:
          - {path: /v1, pathType: Prefix, backend: {resource: {apiGroup: networking.higress.io, kind: McpBridge, name: default}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: chat-fallback
  namespace: higress-system
  annotations:
    higress.io/destination: deepseek.dns
    higress.io/exact-match-header-x-higress-fallback-from: chat
spec:
  ingressClassName: higress
  rules:
    - host: llm.example.com
      http:
        paths:
          - {path: /v1, pathType: Prefix, backend: {resource: {apiGroup: networking.higress.io, kind: McpBridge, name: default}}}
---
apiVersion: networking.higress.io/v1
kind: McpBridge
metadata: {name: default, namespace: higress-system}
spec:
  registries:
    - {name: openai, type: dns, domain: api.openai.com, port: 443, protocol: https}
    - {name: deepseek, type: dns, domain: api.deepseek.com, port: 443, protocol: https}
    - {name: auth, type: dns, domain: auth.example.com, port: 80}
    - {name: redis, type: dns, domain: redis.example.com, port: 6379}
