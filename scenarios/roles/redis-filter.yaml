description: With the Redis filter on, Envoy takes a sidecar whose Redis port ends in that filter
rules: [B19]
dialects: istio
set: {PILOT_ENABLE_REDIS_FILTER: true}
proxy: {role: sidecar-outbound, namespace: shop, port: 80}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cache, namespace: shop}
    spec: {ports: [{name: http, port: 80}, {name: redis, port: 6379}]}
requests:
  - expect: {status: 200}
