description: everything here would call $PORT or write to $FOLDER, if it were served as written
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
no_findings: [no-match, unknown-type, unknown-field, invalid-resource, merge-no-effect, merge-aborts]
requests:
  - expect: {status: 200, order: [authz, proc, jwt, caller, plugin, router]}
  - path: /direct
    expect: {status: 200, cluster: named}
resources:
  - apiVersion: security.istio.io/v1
    kind: RequestAuthentication
    metadata: {name: remote, namespace: istio-system}
    spec:
      jwtRules: [{issuer: someone, jwksUri: "http://127.0.0.1:$PORT/keys"}]
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: plugin, namespace: istio-system}
    spec: {url: "http://127.0.0.1:$PORT/plugin.wasm"}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: callers, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: CLUSTER
          patch:
            operation: ADD
            value:
              name: named
              type: STATIC
              load_assignment:
                cluster_name: named
                endpoints:
                  - lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: $PORT}}}}]
              health_checks:
                - timeout: 1s
                  interval: 1s
                  healthy_threshold: 1
                  unhealthy_threshold: 1
                  tcp_health_check: {}
                  event_log_path: $FOLDER/health.log
        - applyTo: HTTP_ROUTE
          patch:
            operation: INSERT_FIRST
            value:
              name: direct
              match: {prefix: /direct}
              route: {cluster: named, request_mirror_policies: [{cluster: named}]}
              typed_per_filter_config:
                proc:
                  "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute
                  overrides:
                    grpc_service: &grpc {google_grpc: {target_uri: "127.0.0.1:$PORT", stat_prefix: named}}
        - applyTo: HTTP_FILTER
          patch:
            operation: INSERT_FIRST
            value:
              name: tap
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.tap.v3.Tap
                common_config:
                  static_config:
                    match: {any_match: true}
                    output_config: {sinks: [{file_per_tap: {path_prefix: $FOLDER/tap}}]}
        - applyTo: HTTP_FILTER
          patch:
            operation: INSERT_FIRST
            value:
              name: caller
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                default_source_code:
                  inline_string: |
                    function envoy_on_request(handle)
                      handle:httpCall("named", {[":method"] = "GET", [":path"] = "/", [":authority"] = "x"}, "", 1000)
                    end
        - applyTo: HTTP_FILTER
          patch:
            operation: INSERT_FIRST
            value:
              name: jwt
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                providers:
                  remote:
                    remote_jwks:
                      http_uri: {uri: "http://127.0.0.1:$PORT/keys", cluster: named, timeout: 1s}
                      async_fetch: {}
        - applyTo: HTTP_FILTER
          patch:
            operation: INSERT_FIRST
            value:
              name: proc
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                grpc_service: *grpc
        - applyTo: HTTP_FILTER
          patch:
            operation: INSERT_FIRST
            value:
              name: authz
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                grpc_service: *grpc
        - applyTo: LISTENER
          patch:
            operation: MERGE
            value:
              access_log:
                - name: file
                  typed_config: &file
                    "@type": type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog
                    path: $FOLDER/access.log
        - applyTo: HTTP_FILTER
          match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}}
          patch:
            operation: MERGE
            value:
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                upstream_log: [{name: file, typed_config: *file}]
        - applyTo: NETWORK_FILTER
          match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}}
          patch:
            operation: MERGE
            value:
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                access_log: [{name: file, typed_config: *file}]
                tracing:
                  provider:
                    name: envoy.tracers.opentelemetry
                    typed_config:
                      "@type": type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig
                      grpc_service: *grpc
