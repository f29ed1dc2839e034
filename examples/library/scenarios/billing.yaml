description: only requests that passed login are billed
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources: [../k8s/plugins.yaml]
stand_ins:
  login: {require_header: cookie}
requests:
  - name: logged in
    headers: {cookie: session=1}
    expect: {status: 200, order: [login, billing]}
  - name: anonymous
    expect: {status: 401, absent: [billing]}
