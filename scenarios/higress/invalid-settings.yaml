description: higress-config is read over the defaults, and an update with one bad value is dropped whole
rules: [H10]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: higress-system}
    data:
      higress: "{gzip: {minContentLength: 5}, addXRealIpHeader: true}"
upstream: {headers: {content-type: text/plain}, body: long enough}
requests:
  - headers: {accept-encoding: gzip}
    from: {ip: 203.0.113.9}
    expect: {response_headers: {content-encoding: gzip}, upstream_headers: {x-real-ip: 203.0.113.9}}
steps:
  - name: gzip is turned off, with a window that is too small
    apply:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: higress-config, namespace: higress-system}
        data:
          higress: "{gzip: {enable: false, windowBits: 8}}"
    findings: [invalid-resource]
    requests:
      - headers: {accept-encoding: gzip}
        expect: {response_headers: {content-encoding: gzip}}
