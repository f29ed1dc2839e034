description: A filter anchored on cors follows the plugins on Istio, and precedes them on Higress
rules: [X16, D5]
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
                  subFilter: {name: envoy.filters.http.cors}
          patch:
            operation: INSERT_BEFORE
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
by_dialect:
  istio:
    requests:
      - expect: {order: [auth, fault, extra, cors]}
  higress:
    requests:
      - expect: {order: [compressor, extra, cors, auth]}
