description: A phased ADD takes the slot only on the listeners that it matches
rules: [M2, P5]
dialects: higress
proxy: {role: gateway, namespace: higress-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: higress-system}
    spec:
      servers:
        - {port: {number: 8080, name: http-8080, protocol: HTTP}, hosts: ["*"]}
        - {port: {number: 8081, name: http-8081, protocol: HTTP}, hosts: ["*"]}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: higress-system}
    spec:
      wasmPhase: AUTHN
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {portNumber: 8081}}
          patch:
            operation: ADD
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
requests:
  - name: matching port
    port: 8081
    expect: {order: [cors, extra, rbac]}
  - name: other port
    expect: {absent: [extra], status: 200}
