description: Policies and JWT rules never reach the outbound side, though plugins do
rules: [B9, B21]
dialects: istio
proxy: {role: sidecar-outbound, namespace: shop, port: 80, host: cart.shop.svc.cluster.local}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: login, namespace: shop}
    spec:
      jwtRules: [{issuer: "https://login.example.com", jwksUri: "https://login.example.com/jwks.json"}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: nobody, namespace: shop}
    spec:
      action: DENY
      rules: [{}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: shop}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
requests:
  - expect: {status: 200, exact_order: [mx, auth, grpc_stats, istio.alpn, fault, cors, istio.stats, router]}
