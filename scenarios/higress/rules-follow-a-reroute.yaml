description: After one plugin has moved a request, the rules of the next are matched against its new route, host and service
rules: [H1, H35]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: mover, namespace: higress-system}
    spec:
      url: oci://registry.example.com/mover:1
      priority: 400
      matchRules: [{ingress: [shop/orders]}]
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: guard, namespace: higress-system}
    spec:
      url: oci://registry.example.com/guard:1
      matchRules: [{ingress: [blog]}]
stand_ins:
  mover: {set_header: {host: blog.example.com}}
  guard: {require_header: x-api-key}
requests:
  - name: by ingress
    expect: {status: 401, answered_by: guard, route: blog}
steps:
  - apply:
      - apiVersion: extensions.higress.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: guard, namespace: higress-system}
        spec:
          url: oci://registry.example.com/guard:1
          matchRules: [{domain: [blog.example.com]}]
    requests:
      - name: by domain
        expect: {status: 401, answered_by: guard}
  - apply:
      - apiVersion: extensions.higress.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: guard, namespace: higress-system}
        spec:
          url: oci://registry.example.com/guard:1
          matchRules: [{service: [blog.higress-system.svc.cluster.local]}]
    requests:
      - name: by service
        expect: {status: 401, answered_by: guard}
  - apply:
      - apiVersion: extensions.higress.io/v1alpha1
        kind: WasmPlugin
        metadata: {name: guard, namespace: higress-system}
        spec:
          url: oci://registry.example.com/guard:1
          matchRules: [{ingress: [shop/orders]}, {domain: [shop.example.com]}, {service: [orders.shop.svc.cluster.local]}]
    requests:
      - name: no rule for where it was going holds any longer
        expect: {status: 200, route: blog}
