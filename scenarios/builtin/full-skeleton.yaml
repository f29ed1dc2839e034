description: Plugin slots interleave with Istio's security filters
rules: [B1, B6, B7, B8]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: istio, namespace: istio-system}
    data:
      mesh: |
        extensionProviders:
          - name: authz
            envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}
  - apiVersion: v1
    kind: Service
    metadata: {name: authz, namespace: shop}
    spec:
      selector: {app: authz}
      ports: [{name: grpc, port: 9000}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: external, namespace: istio-system}
    spec:
      action: CUSTOM
      provider: {name: authz}
      rules:
        - to: [{operation: {paths: ["/api/*"]}}]
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: istio-system}
    spec:
      jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: everyone, namespace: istio-system}
    spec:
      action: ALLOW
      rules: [{}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-authn, namespace: istio-system}
    spec: {url: "oci://registry.example.com/in-authn:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-authz, namespace: istio-system}
    spec: {url: "oci://registry.example.com/in-authz:1", phase: AUTHZ}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-stats, namespace: istio-system}
    spec: {url: "oci://registry.example.com/in-stats:1", phase: STATS}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: unphased, namespace: istio-system}
    spec: {url: "oci://registry.example.com/unphased:1"}
requests:
  - expect:
      exact_order:
        - mx
        - rbac
        - ext_authz
        - in-authn
        - jwt_authn
        - in-authz
        - rbac
        - in-stats
        - unphased
        - grpc_stats
        - istio.alpn
        - fault
        - cors
        - router
