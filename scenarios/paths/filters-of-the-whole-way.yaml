description: the order spans the hops, and a header that the gateway's plugin sets comes to the sidecar's
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: login, namespace: istio-system}
    spec:
      selector: {matchLabels: {istio: ingressgateway}}
      url: oci://registry.example.com/login:1
      phase: AUTHN
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: shop}
    spec:
      selector: {matchLabels: {app: web}}
      url: oci://registry.example.com/quota:1
      phase: AUTHN
stand_ins:
  login: {set_header: {x-user: alice}}
  quota: {require_header: x-user, else_status: 429}
requests:
  - client: outside
    url: http://www.example.com/
    expect: {status: 200, order: [login, quota], response_order: [quota, login], upstream_headers: {x-user: alice}}
  - client: old/cron
    url: http://web.shop/
    expect: {status: 429, absent: [login], answered_by: quota, stopped_by: shop/web}
