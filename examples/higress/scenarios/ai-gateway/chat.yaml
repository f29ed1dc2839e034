description: A chat is authorized, sent to its provider and streamed back, and goes to a second model if the first fails
rules: [H1, H9, H12, H41]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 80, host: llm.example.com}
resources: [../../ai-gateway/routes.yaml, ../../ai-gateway/plugins.yaml, ../../ai-gateway/fallback.yaml]
modules:
  ext-auth: ../../modules/ext-auth.wasm
  rate-limit: ../../modules/rate-limit.wasm
  ai-proxy: ../../modules/ai-proxy.wasm
redis: {password: example-password, database: 1}
upstream: {body: {json: {choices: [{index: 0, message: {role: assistant, content: Hello}}]}}}
requests:
  - name: a stranger is refused
    method: POST
    path: /v1/chat/completions
    body: &chat {json: {model: fast, messages: [{role: user, content: Hi}]}}
    calls: {auth.dns: {status: 401}}
    expect: {status: 401, answered_by: ext-auth, attempts: 0}

  - name: the reply streams
    method: POST
    path: /v1/chat/completions
    headers: {authorization: Bearer ada}
    body: {json: {model: fast, stream: true, messages: [{role: user, content: Hi}]}}
    upstream:
      headers: {content-type: text/event-stream}
      chunks:
        - "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"Hel\"}}]}\n\n"
        - {body: "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"lo\"}}]}\n\n", delay: 20ms}
        - "data: [DONE]\n\n"
    expect:
      status: 200
      order: [ext-auth, rate-limit, ai-proxy]
      streamed: true
      upstream_headers: {host: api.openai.com, authorization: Bearer openai-token}
      response_body: [Hel, lo, "[DONE]"]

  - name: the second model gets the chat as the client sent it
    method: POST
    path: /v1/chat/completions
    headers: {authorization: Bearer ada}
    body: *chat
    upstreams: {openai.dns: {status: 503, body: overloaded}}
    expect:
      status: 200
      route: chat-fallback
      attempts:
        - {service: openai.dns, body: {json: {model: gpt-4o-mini, messages: [{role: user, content: Hi}]}}}
        - service: deepseek.dns
          path: /v1/chat/completions
          headers: {host: api.deepseek.com, authorization: Bearer deepseek-token}
          body: {json: {model: deepseek-chat, messages: [{role: user, content: Hi}]}}
      calls: {auth.dns: 1}
      response_headers: {x-higress-fallback-from: chat}
      response_body: {contains: Hello, absent: overloaded}

  - name: a client cannot pose as a replay
    method: POST
    path: /v1/chat/completions
    headers: {x-higress-fallback-from: chat}
    body: *chat
    calls: {auth.dns: {status: 401}}
    expect: {status: 401, route: chat}

  - name: the first chat of a trial
    <<: &trial
      method: POST
      path: /v1/chat/completions
      headers: {authorization: Bearer bo, x-plan: trial}
      body: *chat
    expect: {status: 200}
  - {name: the second, <<: *trial, expect: {status: 200}}
  - {name: the third is past the limit in Redis, <<: *trial, expect: {status: 429, answered_by: rate-limit, attempts: 0}}
