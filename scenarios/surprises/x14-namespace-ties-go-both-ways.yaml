# In both pairs, age alone would give the opposite order.
description: Ties put the proxy's namespace first for plugins, but the root namespace first for EnvoyFilters
rules: [X14, O1, O5, S1]
dialects: all
proxy: {role: gateway, namespace: edge, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: root-plugin, namespace: istio-system, creationTimestamp: "2025-01-01T10:00:00Z"}
    spec: {url: "oci://registry.example.com/root-plugin:1", phase: AUTHN}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: local-plugin, namespace: edge, creationTimestamp: "2025-01-01T10:01:00Z"}
    spec: {url: "oci://registry.example.com/local-plugin:1", phase: AUTHN}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: local-patch, namespace: edge, creationTimestamp: "2025-01-01T10:02:00Z"}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch:
            operation: INSERT_BEFORE
            value:
              name: local-patch
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: root-patch, namespace: istio-system, creationTimestamp: "2025-01-01T10:03:00Z"}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: envoy.filters.http.router}
          patch: {operation: INSERT_BEFORE, value: {name: root-patch, typed_config: *lua}}
requests:
  - expect: {order: [local-plugin, root-plugin, root-patch, local-patch, router]}
