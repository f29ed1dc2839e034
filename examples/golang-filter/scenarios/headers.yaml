description: A filter reads and changes headers, at once or from a goroutine
rules: [H31]
dialects: [istio-1.30]
proxy: {role: gateway, port: 8080, host: shop.example.com}
resources: [../k8s/gateway.yaml, ../k8s/puppet.yaml]
modules: {puppet: ../filter.so}
requests:
  - name: at once
    headers: {x-old: "1", on-headers: "set:x-user:ada remove:x-old", on-response-headers: "add:x-a:1 add:x-a:2"}
    expect: {upstream_headers: {x-user: ada, x-old: null}, response_headers: {x-a: "1,2"}}
  - name: from a goroutine, while the body waits
    method: POST
    body: hello
    headers: {on-headers: "later set:x-user:ada", on-response-headers: "later set:x-a:1"}
    upstream: {body: world}
    expect: {upstream_headers: {x-user: ada}, upstream_body: hello, response_headers: {x-a: "1"}, response_body: world}
  - name: a changed header alone does not reroute
    headers: {on-headers: "set:x-tier:gold"}
    expect: {route: rest}
  - name: ClearRouteCache does
    headers: {on-headers: "later set:x-tier:gold reroute"}
    expect: {route: gold}
  - name: trailers
    protocol: grpc
    body: hello
    headers: {on-response-headers: buffer, on-response-data: later, on-response-trailers: "later set:x-sum:7"}
    expect: {grpc_status: OK, response_body: hello, response_trailers: {x-sum: "7"}}
