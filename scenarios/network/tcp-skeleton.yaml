description: On a TCP chain, NETWORK plugins sit around the policy filter and HTTP plugins are left out
rules: [B19, S9]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: db}, port: 5432, protocol: tcp}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: db, namespace: shop}
    spec:
      clusterIP: 192.0.2.10
      selector: {app: db}
      ports: [{name: tcp, port: 5432}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: everyone, namespace: shop}
    spec:
      action: ALLOW
      rules: [{}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: unphased, namespace: shop}
    spec: {url: "oci://registry.example.com/unphased:1", type: NETWORK}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-stats, namespace: shop}
    spec: {url: "oci://registry.example.com/in-stats:1", phase: STATS, type: NETWORK}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-authz, namespace: shop}
    spec: {url: "oci://registry.example.com/in-authz:1", phase: AUTHZ, type: NETWORK}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: in-authn, namespace: shop}
    spec: {url: "oci://registry.example.com/in-authn:1", phase: AUTHN, type: NETWORK}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: http-only, namespace: shop}
    spec: {url: "oci://registry.example.com/http-only:1", phase: AUTHN}
requests:
  - expect:
      exact_order: [mx, in-authn, in-authz, net.rbac, in-stats, unphased, istio.stats, tcp_proxy]
      absent: [http-only]
