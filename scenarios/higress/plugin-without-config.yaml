description: With its default config disabled, a plugin needs an enabled rule or a pluginConfig to be in the chain
rules: [C2, C4]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: no-rule, namespace: higress-system}
    spec:
      url: oci://registry.example.com/no-rule:1
      phase: AUTHN
      priority: 3
      defaultConfigDisable: true
      matchRules: [{domain: [shop.example.com], configDisable: true}]
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: one-rule, namespace: higress-system}
    spec:
      url: oci://registry.example.com/one-rule:1
      phase: AUTHN
      priority: 2
      defaultConfigDisable: true
      matchRules: [{domain: [shop.example.com], config: {limit: 1}}]
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: raw-config, namespace: higress-system}
    spec:
      url: oci://registry.example.com/raw-config:1
      phase: AUTHN
      priority: 1
      defaultConfigDisable: true
      pluginConfig: {limit: 1}
requests:
  - expect: {order: [one-rule, raw-config], absent: [no-rule]}
findings: [resource-ignored]
