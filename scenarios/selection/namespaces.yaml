description: Only the root namespace and the proxy's own contribute
rules: [S1]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: root-patch, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: INSERT_FIRST
            value:
              name: root-patch
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: other-patch, namespace: billing}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch: {operation: INSERT_FIRST, value: {name: other-patch, typed_config: *lua}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: own-plugin, namespace: shop}
    spec: {url: "oci://registry.example.com/own-plugin:1"}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: other-plugin, namespace: billing}
    spec: {url: "oci://registry.example.com/other-plugin:1"}
requests:
  - expect: {order: [root-patch, own-plugin], absent: [other-patch, other-plugin]}
