description: A selector needs all its pairs among the proxy's labels, and reaches out from the root namespace
rules: [S2]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart, version: v1}, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: subset, namespace: istio-system}
    spec:
      workloadSelector: {labels: {app: cart}}
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: INSERT_FIRST
            value:
              name: subset
              typed_config: &lua {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: half-match, namespace: shop}
    spec:
      workloadSelector: {labels: {app: cart, version: v2}}
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch: {operation: INSERT_FIRST, value: {name: half-match, typed_config: *lua}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: for-v1, namespace: shop}
    spec:
      url: oci://registry.example.com/for-v1:1
      selector: {matchLabels: {version: v1}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: for-v2, namespace: shop}
    spec:
      url: oci://registry.example.com/for-v2:1
      selector: {matchLabels: {version: v2}}
requests:
  - expect: {order: [subset, for-v1], absent: [half-match, for-v2]}
