description: The values in a HelmRelease set the gateway up as the rendered chart would
rules: [H55]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: higress, namespace: higress-system}
    spec:
      chart: {spec: {chart: higress, version: 2.2.4}}
      values:
        higress-core:
          gateway: {httpPort: 8080}
          gzip: {enable: false}
findings: []
requests:
  - expect: {status: 200, route: shop/orders, absent: [compressor]}
