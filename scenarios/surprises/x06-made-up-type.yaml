description: The proposal's example has a type that does not exist, so Istio refuses it and Higress drops it
rules: [X6, P2, D9]
dialects: all
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080, root_namespace: istio-system}
resources:
  - "../mixed-sort/custom-authn.envoyfilter.yaml"
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: control, namespace: shop}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: INSERT_FIRST
            value:
              name: control
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
requests:
  - expect: {order: [control, router], absent: [envoy.filters.http.custom_authn]}
by_dialect:
  istio: {findings: [invalid-resource]}
  higress: {findings: [unknown-type]}
