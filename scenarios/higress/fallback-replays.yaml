description: A failed request is sent again with the added header, as often as the policy allows
rules: [H11, H41]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: llm.example.com}
resources: [fallback.manifests.yaml]
requests:
  - name: served at once
    path: /
    expect:
      route: main
      attempts: 1
      upstream_headers: {":authority": main.test, ":path": /v1}
      response_headers: {x-failed-on: null}
  - name: the spare gets the body, and the host and the path from before the rewrite
    method: POST
    body: a prompt
    upstream: [{status: 500, body: broken}, {body: an answer}]
    expect:
      status: 200
      route: spare
      attempts: 2
      upstream_headers: {":method": POST, ":authority": llm.example.com, ":path": /, x-failed-on: main}
      upstream_body: a prompt
      response_headers: {x-failed-on: main}
      response_body: an answer
  - name: after two replays the last answer stands
    upstream: [{status: 500}, {status: 502}, {status: 503}, {status: 200}]
    expect: {status: 503, route: spare, attempts: 3, response_headers: {x-failed-on: spare}}
  - name: Envoy's own 503 is replayed on main, and not on spare
    upstream: {reset: true}
    expect: {status: 503, route: spare, attempts: 2, response_headers: {x-failed-on: null}}
  - name: a body past max_request_bytes is not kept
    method: POST
    body: a prompt that is too long
    upstream: [{status: 500}, {}]
    expect: {status: 200, route: spare, upstream_headers: {content-length: "0"}}
  - name: only a replay keeps an internal header
    headers: {x-failed-on: main}
    expect: {route: main}
