apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  servers: [{port: {number: 8080, name: http, protocol: HTTP}, hosts: [shop.example.com]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: istio-system}
spec:
  hosts: [shop.example.com]
  gateways: [edge]
  http:
    - {name: gold, match: [{headers: {x-tier: {exact: gold}}}], route: [{destination: {host: shop.shop.svc.cluster.local}}]}
    - {name: quiet, match: [{uri: {prefix: /quiet}}], route: [{destination: {host: shop.shop.svc.cluster.local}}]}
    - name: rest
      route: [{destination: {host: shop.shop.svc.cluster.local}}]
      headers: {response: {set: {x-route: rest}}}
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: shop}
spec:
  ports: [{name: http2, port: 80}]
