description: Bodies pass unchanged as JSON, from files and compressed, and repeated headers keep their lines
dialects: [istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com}
resources: [edge.manifests.yaml, assistant.manifests.yaml]
requests:
  - name: JSON
    method: POST
    body: {json: {messages: [{content: hello, role: user}], model: small}}
    upstream: {body: '{"created": 17, "usage": {"total": 2.0}, "choices": [{"id": 4, "text": "hi"}]}'}
    expect:
      upstream_headers: {content-type: application/json}
      upstream_body: {json_file: bodies/question.json}
      response_body:
        json: {choices: [{text: hi}], usage: {total: 2}}
        ignore: [created, "choices[*].id"]
        absent: hello
  - name: a file that is no text
    method: POST
    body: {file: bodies/bytes.bin}
    upstream: {body: {file: bodies/bytes.bin}}
    expect:
      upstream_headers: {content-length: 256}
      upstream_body: {file: bodies/bytes.bin}
      response_body: {file: bodies/bytes.bin}
  - name: compressed
    method: POST
    body: {file: bodies/question.json}
    gzip: true
    upstream: {body: hi, gzip: true}
    expect:
      upstream_headers: {content-encoding: gzip}
      upstream_body: {file: bodies/question.json}
      response_body: {equals: hi}
  - name: repeated headers
    headers: {x-tag: [a, "b,c"]}
    upstream: {headers: {set-cookie: [a=1, b=2]}}
    expect:
      upstream_headers: {x-tag: [a, "b,c"]}
      response_headers: {set-cookie: [a=1, b=2]}
  - name: the same as one text
    headers: {x-tag: [a, b]}
    expect: {upstream_headers: {x-tag: "a,b"}}
