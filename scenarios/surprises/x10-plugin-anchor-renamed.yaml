description: An anchor on a plugin's generated name stops matching in Istio 1.30
rules: [X10, D3, W1, W2]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: extra, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: extensions.istio.io/wasmplugin/istio-system.auth}
          patch:
            operation: INSERT_AFTER
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
requests:
  - expect: {order: [auth, extra]}
by_dialect:
  istio-1.30+:
    requests:
      - expect: {order: [auth], absent: [extra]}
    findings: [anchor-missing]
