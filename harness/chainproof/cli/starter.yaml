description: auth runs before quota, and keeps anonymous requests from it
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources: # manifests as deployed: inline, or paths relative to this file
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: istio-system}
    spec: {url: "oci://registry.example.com/quota:1", phase: AUTHZ}
stand_ins: # what the tracer in a plugin's place does, besides leaving its mark
  auth: {require_header: authorization, else_status: 401}
requests:
  - name: with a token
    headers: {authorization: Bearer test}
    expect: {status: 200, order: [auth, quota]}
  - name: anonymous
    expect: {status: 401, answered_by: auth, absent: [quota]}
