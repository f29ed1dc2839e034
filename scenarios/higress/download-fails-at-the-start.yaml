description: A new listener waits for a plugin that cannot be downloaded, although it fails open
rules: [W6]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: higress-system}
    spec: {url: "oci://registry.example.com/auth:1", failStrategy: FAIL_OPEN}
stand_ins:
  auth: {download: fail}
warming: auth
