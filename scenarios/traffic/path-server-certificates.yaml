description: A gateway that starts TLS to a backend refuses a certificate of another authority, or one that lacks the stated name
rules: [CL12]
dialects: [istio-1.30]
resources:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: shop}
    spec:
      gatewayClassName: istio
      listeners: [{name: http, port: 80, protocol: HTTP}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: vault, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules: [{backendRefs: [{name: vault, port: 443}]}]
  - apiVersion: gateway.networking.k8s.io/v1
    kind: BackendTLSPolicy
    metadata: {name: vault, namespace: shop}
    spec:
      targetRefs: [{group: "", kind: Service, name: vault}]
      validation:
        hostname: vault.example.com
        subjectAltNames: [{type: Hostname, hostname: vault.example.com}]
        wellKnownCACertificates: System
  - apiVersion: v1
    kind: Service
    metadata: {name: vault, namespace: shop}
    spec: {selector: {app: vault}, ports: [{name: https, port: 443}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: vault, namespace: shop, labels: {app: vault}}
    spec: {containers: [{name: app, image: "registry.example.com/vault:1"}]}
requests:
  - name: trusted
    client: outside
    url: http://shop.example.com
    expect: {status: 200, served_by: shop/vault}
  - name: untrusted
    client: outside
    url: http://shop.example.com
    server_certificate: untrusted
    expect: {status: 503, stopped_by: shop/edge}
  - name: for another name
    client: outside
    url: http://shop.example.com
    server_certificate: wrong-name
    expect: {status: 503, stopped_by: shop/edge}
