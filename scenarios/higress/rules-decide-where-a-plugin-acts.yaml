description: A stand-in acts on the requests that its plugin has a config for, and only marks the others
rules: [H1, C3]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: by-route, namespace: higress-system}
    spec:
      url: oci://registry.example.com/by-route:1
      defaultConfig: {level: 1}
      defaultConfigDisable: true
      matchRules: [{ingress: [shop/orders]}, {ingress: [blog], configDisable: true}]
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: by-service, namespace: higress-system}
    spec:
      url: oci://registry.example.com/by-service:1
      matchRules: [{service: ["blog.higress-system.svc.cluster.local:80"]}]
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: everywhere, namespace: higress-system}
    spec:
      url: oci://registry.example.com/everywhere:1
      defaultConfig: {level: 1}
      matchRules: [{domain: [blog.example.com], config: {level: 2}}]
stand_ins:
  by-route: {set_header: {x-by-route: acted}}
  by-service: {set_header: {x-by-service: acted}}
  everywhere: {set_header: {x-everywhere: acted}}
requests:
  - name: orders
    expect:
      order: [by-route, by-service, everywhere]
      upstream_headers: {x-by-route: acted, x-by-service: null, x-everywhere: acted}
  - name: blog
    host: blog.example.com
    expect:
      order: [by-route, by-service, everywhere]
      upstream_headers: {x-by-route: null, x-by-service: acted, x-everywhere: acted}
