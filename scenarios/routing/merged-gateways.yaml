description: Gateways share a port, a server that conflicts with an older one is dropped, and a TCP server needs a route
rules: [R10, R11, R12]
dialects: istio
proxy: {role: gateway, namespace: shop, port: 8080}
resources:
  - edge.manifests.yaml
  - backends.manifests.yaml
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: later, namespace: shop}
    spec:
      servers:
        - {port: {number: 8080, name: http, protocol: HTTP}, hosts: [secure.example.org], tls: {httpsRedirect: true}}
        - {port: {number: 8080, name: dropped, protocol: TCP}, hosts: ["*"]}
        - {port: {number: 9000, name: tcp, protocol: TCP}, hosts: ["*"]}
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: stream, namespace: shop}
    spec:
      hosts: ["*"]
      gateways: [later]
      tcp: [{route: [{destination: {host: cart}}]}]
requests:
  - name: the newer Gateway's host
    host: secure.example.org
    expect: {status: 301, response_headers: {location: "https://secure.example.org/"}}
  - name: the TCP port
    port: 9000
    protocol: tcp
    expect: {answered_by: tcp_proxy}
