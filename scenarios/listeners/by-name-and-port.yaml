description: A patch picks a gateway listener by name or port, and portName is never read
rules: [L1, P5]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers:
        - {port: {number: 8080, name: http-8080, protocol: HTTP}, hosts: ["*"]}
        - {port: {number: 8081, name: http-8081, protocol: HTTP}, hosts: ["*"]}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: listeners, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {name: 0.0.0.0_8080}}
          patch:
            operation: INSERT_FIRST
            value:
              name: by-name
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {portNumber: 8081}}
          patch: {operation: INSERT_FIRST, value: {name: by-port, typed_config: *lua}}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {portName: no-such-port}}
          patch: {operation: INSERT_FIRST, value: {name: by-port-name, typed_config: *lua}}
requests:
  - name: port 8080
    expect: {order: [by-port-name, by-name], absent: [by-port]}
  - name: port 8081
    port: 8081
    expect: {order: [by-port-name, by-port], absent: [by-name]}
