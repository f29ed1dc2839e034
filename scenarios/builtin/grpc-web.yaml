description: Only a GRPC-Web port gets the grpc_web filter
rules: [B12]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 8080}, {name: grpc-web, port: 8081}]
requests:
  - name: GRPC-Web port
    port: 8081
    expect: {order: [mx, grpc_web, grpc_stats]}
  - name: HTTP port
    expect: {status: 200, absent: [grpc_web]}
