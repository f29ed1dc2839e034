description: A route can switch off any filter by name, a plugin included
rules: [W1, P18]
dialects: [istio-1.27..1.29, higress]
proxy: {role: gateway, namespace: istio-system, root_namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/auth:1", phase: AUTHN}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: public-search, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: search}}
          patch:
            operation: MERGE
            value:
              typed_per_filter_config:
                extensions.istio.io/wasmplugin/istio-system.auth:
                  "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
                  disabled: true
stand_ins:
  auth: {require_header: authorization, else_status: 401}
requests:
  - name: disabled
    path: /search
    expect: {status: 200, absent: [auth]}
  - name: enabled
    path: /cart
    expect: {status: 401, answered_by: auth}
