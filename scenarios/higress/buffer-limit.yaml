description: A body that a plugin holds back must fit the listener's buffer
rules: [H51]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: higress-system}
    data: {higress: "downstream: {connectionBufferLimits: 32}"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: body-check, namespace: higress-system}
    spec: {url: "oci://registry.example.com/body-check:1", defaultConfig: {enabled: true}}
stand_ins: {body-check: {buffer_body: true}}
requests:
  - {name: it fits, method: POST, body: short, expect: {status: 200}}
  - name: it does not
    method: POST
    body: This body is a good deal longer than the thirty-two bytes that the listener may hold.
    expect: {status: 413}
