description: on every HTTP chain of every gateway, login runs before quota
dialects: istio-1.30
resources:
  - sidecars.manifests.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: partners, namespace: istio-system}
    spec:
      selector: {matchLabels: {istio: partnersgateway}}
      template:
        metadata:
          labels: {istio: partnersgateway, sidecar.istio.io/inject: 'true'}
          annotations: {inject.istio.io/templates: gateway}
        spec: {serviceAccountName: partners, containers: [{name: istio-proxy, image: auto}]}
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: partners, namespace: istio-system}
    spec:
      selector: {istio: partnersgateway}
      servers:
        - {port: {number: 8443, name: a, protocol: HTTPS}, hosts: [a.example.org], tls: {mode: SIMPLE, credentialName: a}}
        - {port: {number: 8443, name: b, protocol: HTTPS}, hosts: [b.example.org], tls: {mode: MUTUAL, credentialName: b}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: login, namespace: istio-system}
    spec:
      url: oci://registry.example.com/login:1
      phase: AUTHN
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: istio-system}
    spec:
      url: oci://registry.example.com/quota:1
      phase: AUTHZ
proxy: {role: gateway, each: true}
requests:
  - expect: {order: [login, quota]}
