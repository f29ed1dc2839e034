description: A filter learns about its stream, and a call that cannot be served is an error
rules: [H34]
dialects: [istio-1.30]
proxy: {role: gateway, port: 8080, host: shop.example.com}
resources: [../k8s/gateway.yaml, ../k8s/puppet.yaml]
modules: {puppet: ../filter.so}
requests:
  - name: no earlier run has left its globals behind
    headers: {on-headers: "find:puppets"}
    expect: {upstream_headers: {x-found: "1"}}
  - name: properties
    path: /quiet?a=1
    headers: {on-headers: "find:property:xds.route_name later find:property:request.query", on-log: remember}
    upstream: {status: 204}
    expect: {upstream_headers: {x-found: "quiet,a=1"}}
  - name: OnLog saw the last request
    headers: {on-headers: "find:remembered"}
    expect: {upstream_headers: {x-found: "/quiet?a=1 204"}}
  - name: metadata and filter state
    headers: {on-headers: "set-metadata:user:ada later set-state:tier:gold", on-response-headers: "later find:metadata:user find:state:tier"}
    expect: {response_headers: {x-found: "ada,gold"}}
  - name: calls that cannot be served
    headers: {on-headers: "drain find:property:xds.node.id"}
    expect: {errors: [DrainConnectionUponCompletion, 'GetProperty("xds.node.id")', x-found with an empty value]}
