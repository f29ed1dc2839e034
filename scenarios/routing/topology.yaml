description: A pod's gatewayTopology decides which address counts as the client's, and what becomes of its XFCC header
rules: [R13]
dialects: istio
proxy: {role: gateway, namespace: shop, labels: {app: edge}, port: 8080, host: shop.example.com}
resources:
  - edge.manifests.yaml
  - apiVersion: v1
    kind: Pod
    metadata:
      name: edge
      namespace: shop
      labels: {app: edge}
      annotations:
        proxy.istio.io/config: "gatewayTopology: {numTrustedProxies: 1, forwardClientCertDetails: ALWAYS_FORWARD_ONLY}"
    spec: {containers: [{name: istio-proxy, image: auto}]}
requests:
  - headers: {x-forwarded-for: "198.51.100.7, 203.0.113.9", x-forwarded-client-cert: "By=balancer"}
    expect: {upstream_headers: {x-envoy-external-address: 203.0.113.9, x-forwarded-client-cert: "By=balancer"}}
