description: ext-auth lets a request through or refuses it, as the service that it calls answers
rules: [H12]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 80, host: llm.example.com}
resources:
  - ../k8s/routes.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: ext-auth, namespace: higress-system}
    spec:
      url: oci://registry.example.com/ext-auth:0.1.3
      phase: AUTHN
      defaultConfig:
        route_match_regexes: [^chat$]
        authz:
          endpoint_mode: forward_auth
          endpoint: {service_name: auth.dns, service_port: 80, path: /check, request_method: GET}
          timeout: 10000
modules: {ext-auth: ../modules/ext-auth.wasm}
requests:
  - name: allowed
    headers: {authorization: Bearer good}
    calls: {auth.dns: {status: 200}}
    expect: {status: 200, answered_by: router}
  - name: refused
    headers: {authorization: Bearer bad}
    calls: {auth.dns: {status: 401, body: unknown key}}
    expect: {status: 401, answered_by: ext-auth, response_body: unknown key}
