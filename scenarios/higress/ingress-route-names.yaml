description: An Ingress's route bears its name, with the namespace in front outside the root namespace
rules: [P10, P18]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: cart, namespace: shop}
    spec:
      ingressClassName: higress
      rules:
        - host: shop.example.com
          http:
            paths:
              - path: /
                pathType: Prefix
                backend:
                  service: {name: cart, port: {number: 80}}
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
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: headers, namespace: higress-system}
    spec:
      configPatches:
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: shop/cart}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-cart, value: "yes"}}]
requests:
  - name: other namespace
    expect: {route: shop/cart, cluster: "outbound|80||cart.shop.svc.cluster.local", response_headers: {x-cart: "yes"}}
  - name: root namespace
    host: blog.example.com
    expect: {route: blog, response_headers: {x-cart: null}}
