description: A CUSTOM policy with a gRPC provider guards a TCP chain ahead of the AUTHN plugins
rules: [B19]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: db}, port: 5432, protocol: tcp}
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
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      clusterIP: 192.0.2.10
      selector: {app: db}
      ports: [{name: tcp, port: 5432}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: external, namespace: shop}
    spec:
      action: CUSTOM
      provider: {name: authz}
      rules: [{}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: shop}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN, type: NETWORK}
requests:
  - expect: {exact_order: [mx, net.rbac, net.ext_authz, auth, tcp_proxy]}
