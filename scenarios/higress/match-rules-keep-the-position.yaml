description: A plugin with a rule for one Ingress sits in the same place for every Ingress
rules: [C3]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: shop, namespace: higress-system}
    spec:
      ingressClassName: higress
      rules:
        - host: shop.example.com
          http:
            paths:
              - path: /
                pathType: Prefix
                backend:
                  service: {name: shop, port: {number: 80}}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: blog, namespace: higress-system}
    spec:
      ingressClassName: higress
      rules:
        - host: blog.example.com
          http:
            paths:
              - path: /
                pathType: Prefix
                backend:
                  service: {name: blog, port: {number: 80}}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: limit, namespace: higress-system}
    spec:
      url: oci://registry.example.com/limit:1
      phase: AUTHZ
      defaultConfigDisable: true
      matchRules: [{ingress: [shop], config: {limit: 1}}]
requests:
  - name: listed
    expect: {route: shop, order: [cors, limit, rbac]}
  - name: not listed
    host: blog.example.com
    expect: {route: blog, order: [cors, limit, rbac]}
