description: Each kind of tracer, and each real filter, is listed for a body only if that body came to it
dialects: [istio-1.27, istio-1.29, istio-1.31]
proxy: {role: gateway, port: 8080}
resources: [body-order.manifests.yaml]
stand_ins:
  wasm: {}
  native: {as: native}
  lua: {as: lua}
upstream: {body: fine}
requests:
  - name: both bodies pass unchanged
    method: POST
    body: hello
    expect:
      body_order: [wasm, guard, native, lua, router]
      response_body_order: [router, lua, native, guard, wasm]
      upstream_body: {equals: hello}
      response_body: {equals: fine}
  - name: the reply still streams
    upstream: {chunks: [one, two, three]}
    expect:
      streamed: true
      response_body_order: [lua, native, guard, wasm]
      response_body: {equals: onetwothree}
  - name: a filter reads the body and refuses it
    method: POST
    body: forbidden
    expect:
      status: 403
      body_order: [wasm, guard]
      body_absent: [native, lua, router]
  - name: an early reply passes the filters in front
    method: POST
    headers: {x-refuse: at once}
    body: hello
    expect:
      status: 403
      body_absent: [native, lua, router]
      response_body_order: [guard, wasm]
      response_body_absent: [router]
