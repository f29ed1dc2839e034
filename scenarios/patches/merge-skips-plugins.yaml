description: MERGE skips a Wasm plugin, which has no typed_config
rules: [P29, W3, W1]
dialects: [istio-1.27..1.29, higress]
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: rename, namespace: istio-system}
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
            operation: MERGE
            value:
              name: renamed
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - expect: {order: [auth], absent: [renamed]}
findings: [merge-no-effect]
