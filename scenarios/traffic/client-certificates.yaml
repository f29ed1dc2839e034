description: A listener that checks its clients refuses a certificate of another authority, and none, unless it may fall back
rules: [G3]
dialects: [istio-1.31]
proxy: {workload: shop/secure, host: shop.example.com}
resources:
  - secure.manifests.yaml
requests:
  - {name: trusted, port: 443, client_certificate: trusted, expect: {status: 200}}
  - {name: untrusted, port: 443, client_certificate: untrusted, expect: {closed: true, attempts: 0}}
  - {name: none, port: 443, client_certificate: none, expect: {closed: true, attempts: 0}}
  - {name: untrusted with a fallback, port: 8443, client_certificate: untrusted, expect: {status: 200}}
  - {name: none with a fallback, port: 8443, client_certificate: none, expect: {status: 200}}
