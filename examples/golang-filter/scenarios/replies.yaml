description: A filter answers in any phase, and sees its own reply on the way out
rules: [H32]
dialects: [istio-1.30]
proxy: {role: gateway, port: 8080, host: shop.example.com}
resources: [../k8s/gateway.yaml, ../k8s/puppet.yaml]
modules: {puppet: ../filter.so}
requests:
  - name: on the request's headers
    headers: {on-headers: "reply:403:no", on-response-headers: "find:property:response.code_details", on-response-data: shout}
    expect:
      status: 403
      answered_by: puppet
      absent: [router]
      response_headers: {content-type: text/x-puppet, x-found: from_go, x-route: rest}
      response_body: "NO"
  - name: on its body, from a goroutine
    method: POST
    body: hello
    headers: {on-headers: buffer, on-data: "later reply:400:bad"}
    expect: {status: 400, answered_by: puppet, attempts: 0}
  - name: on the response
    headers: {on-response-headers: "later reply:502:hidden"}
    expect: {status: 502, answered_by: puppet, attempts: 1, response_body: hidden}
  - name: to a gRPC call
    protocol: grpc
    headers: {on-headers: "reply:403:no"}
    expect: {status: 200, grpc_status: PERMISSION_DENIED}
  - name: turned into a stream, as an MCP server does
    headers:
      on-headers: "reply:200:unsent"
      on-response-headers: "remove:content-length set:content-type:text/event-stream"
      on-response-data: "later replace:three inject:one, inject:two,"
    expect: {status: 200, answered_by: puppet, response_headers: {content-type: text/event-stream}, response_body: "one,two,three"}
  - name: a panic
    headers: {on-headers: later stumble}
    expect: {status: 500, response_body: error happened in filter, errors: ["panic: no step is called stumble"]}
