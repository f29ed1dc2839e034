description: An annotation that is not modelled is reported, and the policy that has it still decides
rules: [B8]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: from-billing, namespace: shop, annotations: {security.istio.io/next-year: "true"}}
    spec:
      action: ALLOW
      rules:
        - from: [{source: {namespaces: [billing]}}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: shop}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHZ}
requests:
  - expect: {status: 403, order: [auth, rbac]}
findings: [not-modelled]
