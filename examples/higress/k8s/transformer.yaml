apiVersion: extensions.higress.io/v1alpha1
kind: WasmPlugin
metadata: {name: transformer, namespace: higress-system}
spec:
  url: oci://registry.example.com/transformer:2.0.0
  phase: AUTHN
  priority: 410
  defaultConfigDisable: true
  matchRules:
    - ingress: [shop/orders]
      config:
        reqRules:
          - {operate: rename, headers: [{oldKey: x-user, newKey: x-customer}]}
          - {operate: add, body: [{key: channel, value: web}]}
