apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    extensionProviders:
      - name: over-http
        envoyExtAuthzHttp:
          service: login.shop.svc.cluster.local
          port: 80
          headersToUpstreamOnAllow: [x-user]
          headersToDownstreamOnDeny: [set-cookie]
      - name: over-grpc
        envoyExtAuthzGrpc: {service: login.shop.svc.cluster.local, port: 9000, failOpen: true}
      - name: impatient
        envoyExtAuthzHttp: {service: login.shop.svc.cluster.local, port: 80, timeout: 200ms, statusOnError: "503"}
---
apiVersion: v1
kind: Service
metadata: {name: login, namespace: shop}
spec: {ports: [{name: http, port: 80}, {name: grpc, port: 9000}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: store, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: cart, port: 80}]}]
