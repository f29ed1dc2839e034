apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: orders, namespace: shop}
spec:
  ingressClassName: higress
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /orders, pathType: Prefix, backend: {service: {name: orders, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: blog, namespace: shop}
spec:
  ingressClassName: higress
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /blog, pathType: Prefix, backend: {service: {name: blog, port: {number: 80}}}}
---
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
          - {path: /, pathType: Prefix, backend: {resource: {apiGroup: networking.higress.io, kind: McpBridge, name: default}}}
---
apiVersion: networking.higress.io/v1
kind: McpBridge
metadata: {name: default, namespace: higress-system}
spec:
  registries:
    - {name: openai, type: dns, domain: api.openai.com, port: 443, protocol: https}
    - {name: auth, type: dns, domain: auth.example.com, port: 80}
    - {name: redis, type: dns, domain: redis.example.com, port: 6379}
