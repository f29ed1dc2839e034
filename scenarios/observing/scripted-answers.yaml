description: A script's call and the forwarded request each get the answer that the scenario gives them
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: TrafficExtension
    metadata: {name: ask, namespace: istio-system}
    spec:
      lua:
        inlineCode: |
          function envoy_on_request(handle)
            local call = {[":method"] = "GET", [":path"] = "/", [":authority"] = "auth"}
            local headers, body = handle:httpCall("outbound|80||auth.example.com", call, "", 10000)
            if headers[":status"] ~= "200" then
              handle:respond({[":status"] = headers[":status"]}, body)
            end
            handle:headers():add("x-user", headers["x-user"])
          end
calls:
  auth.example.com:80: {headers: {x-user: ada}}
upstream: {status: 201, headers: {x-order: "7"}, body: one tea is on its way}
requests:
  - name: allowed
    method: POST
    body: one tea
    expect:
      status: 201
      upstream_headers: {x-user: ada, x-chainproof-via: null}
      upstream_body: tea
      response_headers: {x-order: "7"}
      response_body: [one tea, its way]
  - name: refused
    calls:
      auth.example.com:80: {status: 403, body: not today}
    expect: {status: 403, answered_by: ask, response_body: not today}
