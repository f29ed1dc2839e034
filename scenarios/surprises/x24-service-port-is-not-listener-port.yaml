description: listener.portNumber is the Service's target port, not the port in the Gateway
rules: [X24, L1, P5]
dialects: all
proxy:
  role: gateway
  namespace: istio-system
  root_namespace: istio-system
  port: 8080
  labels: {istio: ingressgateway}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: ingressgateway, namespace: istio-system}
    spec:
      selector: {istio: ingressgateway}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      selector: {istio: ingressgateway}
      servers: [{port: {number: 80, name: http-80, protocol: HTTP}, hosts: ["*"]}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: ports, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {portNumber: 80}}
          patch:
            operation: INSERT_FIRST
            value:
              name: on-80
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY, listener: {portNumber: 8080}}
          patch: {operation: INSERT_FIRST, value: {name: on-8080, typed_config: *lua}}
requests:
  - expect: {order: [on-8080], absent: [on-80]}
findings: [no-match]
