description: The handshake picks the listener and the version of HTTP, and the Host picks a route of that listener alone
rules: [G4]
dialects: [istio-1.31]
proxy: {workload: shop/secure, port: 443}
resources:
  - secure.manifests.yaml
requests:
  - name: another host of the same listener
    sni: eu.example.org
    host: us.example.org
    expect: {status: 200, upstream_headers: {":authority": us.example.org}}
  - name: a host of another listener
    sni: eu.example.org
    host: shop.example.com
    expect: {status: 404, attempts: 0}
  - name: a port in the Host that was not dialled
    host: shop.example.com:1234
    expect: {status: 200, upstream_headers: {":authority": "shop.example.com:1234"}}
  - name: a browser's offer
    host: shop.example.com
    alpn: [h2, http/1.1]
    expect: {status: 200, protocol: http2, upstream_protocol: http1}
  - name: an older client's offer
    host: shop.example.com
    alpn: [http/1.1]
    expect: {status: 200, protocol: http1}
