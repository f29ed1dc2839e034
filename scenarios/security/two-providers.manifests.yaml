apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    extensionProviders:
      - name: staff
        envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}
      - name: partners
        envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}
---
apiVersion: v1
kind: Service
metadata: {name: authz, namespace: shop}
spec:
  selector: {app: authz}
  ports: [{name: grpc, port: 9000}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: staff, namespace: istio-system}
spec:
  action: CUSTOM
  provider: {name: staff}
  rules:
    - to: [{operation: {paths: ["/staff/*"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: partners, namespace: istio-system}
spec:
  action: CUSTOM
  provider: {name: partners}
  rules:
    - to: [{operation: {paths: ["/partners/*"]}}]
