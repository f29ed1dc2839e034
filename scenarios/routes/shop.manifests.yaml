apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec:
  servers: [{port: {number: 8080, name: http-8080, protocol: HTTP}, hosts: ["*"]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: istio-system}
spec:
  hosts: [shop.example.com]
  gateways: [edge]
  http:
    - name: cart
      match: [{uri: {prefix: /cart}}]
      route:
        - destination: {host: cart.shop.svc.cluster.local, port: {number: 80}}
    - name: search
      match: [{uri: {prefix: /search}}]
      route:
        - destination: {host: search.shop.svc.cluster.local, port: {number: 80}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: blog, namespace: istio-system}
spec:
  hosts: [blog.example.com]
  gateways: [edge]
  http:
    - name: blog
      route:
        - destination: {host: blog.shop.svc.cluster.local, port: {number: 80}}
