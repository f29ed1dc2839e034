description: A reply in chunks comes to the client as it is sent, unless a filter buffers it
dialects: [istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com}
resources: [edge.manifests.yaml, assistant.manifests.yaml]
upstream:
  headers: {content-type: text/event-stream}
  chunks:
    - "data: one\n\n"
    - {body: "data: two\n\n", delay: 20ms}
    - "data: [DONE]\n\n"
requests:
  - name: events
    expect: {streamed: true, response_body: {equals: "data: one\n\ndata: two\n\ndata: [DONE]\n\n"}}
  - name: over HTTP/2
    protocol: http2
    expect: {streamed: true}
  - name: compressed
    upstream: {gzip: true, chunks: [one, two]}
    expect: {streamed: true, response_headers: {content-encoding: gzip}, response_body: {equals: onetwo}}
  - name: after a retry
    upstream: [{status: 503, chunks: [not, now]}, {chunks: [one, two]}]
    expect: {streamed: true, attempts: 2, response_body: {equals: onetwo}}
  - name: behind a script that reads the whole body
    upstream: {headers: {x-hold: all}, chunks: [one, two]}
    expect: {streamed: false, response_body: {equals: onetwo}}
