# Every plugin and the Golang filter are real. ext-auth has the priority 410 in the phase AUTHN.
description: rag-mcp, a Golang filter that answers searches itself, is safe only while wasmPhase puts it behind ext-auth
rules: [M2, M3, H32]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 80, host: llm.example.com}
resources: [../../ai-gateway/routes.yaml, ../../ai-gateway/plugins.yaml, ../../k8s/rag-mcp.yaml]
modules:
  ext-auth: ../../modules/ext-auth.wasm
  rate-limit: ../../modules/rate-limit.wasm
  ai-proxy: ../../modules/ai-proxy.wasm
  rag-mcp: ../../../golang-filter/filter.so
redis: {password: example-password, database: 1}
calls: {auth.dns: {status: 401}}
requests:
  - name: at priority 400, a stranger is refused
    path: /v1/search?q=refunds
    expect: {status: 401, answered_by: ext-auth, absent: [rag-mcp]}
  - name: a user gets the filter's answer
    path: /v1/search?q=refunds
    headers: {authorization: Bearer ada}
    calls: {auth.dns: {status: 200}}
    expect:
      status: 200
      order: [ext-auth, rag-mcp]
      answered_by: rag-mcp
      response_body: {json: {index: manuals, found: refunds}}
steps:
  - name: the Golang filter moves to priority 420
    apply: [../../k8s/rag-mcp-first.yaml]
    requests:
      - name: a stranger gets the answer too
        path: /v1/search?q=refunds
        expect: {status: 200, answered_by: rag-mcp, absent: [ext-auth], response_body: refunds}
      - name: all else is still guarded
        path: /v1/models
        expect: {status: 401, order: [rag-mcp, ext-auth], answered_by: ext-auth}
