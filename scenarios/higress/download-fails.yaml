description: After a failed download a running gateway keeps all its last good plugins, even one that changed with it
rules: [W6]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: higress-system}
    spec: {url: "oci://registry.example.com/auth:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: tag, namespace: higress-system}
    spec: {url: "oci://registry.example.com/tag:1"}
stand_ins:
  auth: {require_header: x-key}
  tag: {set_header: {x-tag: old}}
requests:
  - expect: {status: 401, answered_by: auth}
steps:
  - name: the next version of auth cannot be downloaded
    stand_ins:
      auth: {download: fail}
      tag: {set_header: {x-tag: new}}
    requests:
      - {name: no key, expect: {status: 401, answered_by: auth}}
      - {name: a key, headers: {x-key: "1"}, expect: {status: 200, upstream_headers: {x-tag: old}}}
