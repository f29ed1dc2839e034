description: Given a known type, the proposal's example mixes as proposed but not as shipped
rules: [X5, Q4, M5]
dialects: higress
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080, root_namespace: istio-system}
resources:
  - custom-authn.envoyfilter.yaml
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: jwt-auth, namespace: shop}
    spec: {url: "oci://registry.example.com/jwt-auth:1", phase: AUTHN, priority: 200}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: shop}
    spec: {url: "oci://registry.example.com/quota:1", phase: AUTHN, priority: 50}
stand_ins:
  envoy.filters.http.custom_authn: {}
by_dialect:
  higress-2.2:
    requests:
      - expect: {order: [envoy.filters.http.custom_authn, cors, jwt-auth, quota]}
    findings: [phase-ignored]
  proposal:
    requests:
      - expect: {order: [cors, jwt-auth, envoy.filters.http.custom_authn, quota]}
    no_findings: [phase-ignored]
