description: A filter changes bodies, and its status decides what passes
rules: [H31]
dialects: [istio-1.30]
proxy: {role: gateway, port: 8080, host: shop.example.com}
resources: [../k8s/gateway.yaml, ../k8s/puppet.yaml]
modules: {puppet: ../filter.so}
upstream: {body: world}
requests:
  - name: streamed
    method: POST
    body: hello
    headers: {on-data: shout, on-response-data: later shout}
    expect: {upstream_body: HELLO, response_body: WORLD}
  - name: buffered, so that the headers can still change
    method: POST
    body: hello
    headers: {on-headers: "remove:content-length buffer", on-data: "later find:size prepend:< append:>"}
    expect: {upstream_headers: {x-found: "5"}, upstream_body: <hello>}
  - name: a body for a request that had none
    method: POST
    headers: {on-headers: "later remove:content-length add-data:added"}
    expect: {upstream_body: added}
  - name: injected data goes ahead of the buffer
    headers: {on-response-headers: "remove:content-length buffer", on-response-data: "later inject:one, inject:two,"}
    expect: {response_body: "one,two,world"}
  - name: StopNoBuffer drops the data, and AddData puts some ahead of the trailers
    protocol: http2
    upstream: {body: world, trailers: {x-sum: "7"}}
    headers:
      on-response-headers: "remove:content-length watermark"
      on-response-data: "find:size drop"
      on-response-trailers: "add-data:instead"
    expect: {response_headers: {x-found: "5"}, response_body: instead, response_trailers: {x-sum: "7"}}
