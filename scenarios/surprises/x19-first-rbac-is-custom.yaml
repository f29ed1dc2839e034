# Istio and Higress read the mesh settings from different ConfigMaps.
description: With a CUSTOM policy the first rbac is its own, so a filter anchored on rbac runs before authentication
rules: [X19, B6, B8, P12]
dialects: all
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: istio, namespace: istio-system}
    data:
      mesh: &mesh |
        extensionProviders:
          - name: authz
            envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: higress-config, namespace: istio-system}
    data: {mesh: *mesh}
  - apiVersion: v1
    kind: Service
    metadata: {name: authz, namespace: shop}
    spec:
      selector: {app: authz}
      ports: [{name: grpc, port: 9000}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: external, namespace: istio-system}
    spec:
      action: CUSTOM
      provider: {name: authz}
      rules:
        - to: [{operation: {paths: ["/api/*"]}}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: everyone, namespace: istio-system}
    spec:
      action: ALLOW
      rules: [{}]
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
                  subFilter: {name: envoy.filters.http.rbac}
          patch:
            operation: INSERT_BEFORE
            value: {name: extra, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
requests:
  - expect: {status: 200, order: [extra, rbac, ext_authz, auth, rbac]}
