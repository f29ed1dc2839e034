description: A filter's own per-route config can switch it off
rules: [P18]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: stamp, namespace: istio-system}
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
              name: stamp
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                default_source_code:
                  inline_string: |
                    function envoy_on_response(handle)
                      handle:headers():add("x-stamp", "yes")
                    end
        - applyTo: HTTP_ROUTE
          match:
            context: GATEWAY
            routeConfiguration:
              vhost: {route: {name: search}}
          patch:
            operation: MERGE
            value:
              typed_per_filter_config:
                stamp: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute, disabled: true}
requests:
  - name: disabled
    path: /search
    expect: {absent: [stamp], response_headers: {x-stamp: null}}
  - name: enabled
    path: /cart
    expect: {order: [stamp], response_headers: {x-stamp: "yes"}}
