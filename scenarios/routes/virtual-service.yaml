description: A VirtualService picks the route and cluster, and a path that it lacks gives 404
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
requests:
  - name: cart
    path: /cart/1
    expect: {route: cart, cluster: "outbound|80||cart.shop.svc.cluster.local"}
  - name: search
    path: /search
    expect: {route: search, cluster: "outbound|80||search.shop.svc.cluster.local"}
  - name: no route
    path: /other
    expect: {status: 404, answered_by: router}
