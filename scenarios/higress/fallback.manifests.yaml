# A request that fails on `main` goes to `spare`. One that the upstream fails there stays there.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: main, namespace: higress-system, annotations: {higress.io/upstream-vhost: main.test, higress.io/rewrite-target: /v1}}
spec:
  ingressClassName: higress
  rules:
    - host: llm.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: main, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: spare, namespace: higress-system, annotations: {higress.io/exact-match-header-x-failed-on: main}}
spec:
  ingressClassName: higress
  rules:
    - host: llm.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: spare, port: {number: 80}}}}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: fallback, namespace: higress-system}
spec:
  configPatches:
    - applyTo: HTTP_ROUTE
      match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: main}}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.custom_response:
              "@type": type.googleapis.com/udpa.type.v1.TypedStruct
              type_url: type.googleapis.com/envoy.extensions.filters.http.custom_response.v3.CustomResponse
              value:
                with_request_body: {max_request_bytes: 16}
                custom_response_matcher:
                  matcher_list:
                    matchers:
                      - predicate:
                          not_matcher:
                            single_predicate:
                              input:
                                name: class
                                typed_config:
                                  "@type": type.googleapis.com/envoy.type.matcher.v3.HttpResponseStatusCodeClassMatchInput
                              value_match: {exact: 2xx}
                        on_match:
                          action:
                            name: again
                            typed_config:
                              "@type": type.googleapis.com/udpa.type.v1.TypedStruct
                              type_url: type.googleapis.com/envoy.extensions.http.custom_response.redirect_policy.v3.RedirectPolicy
                              value:
                                use_original_request_uri: true
                                use_original_request_body: true
                                keep_original_response_code: false
                                max_internal_redirects: 2
                                only_redirect_upstream_code: false
                                request_headers_to_add: [{header: {key: x-failed-on, value: main}, append: false}]
                                response_headers_to_add: [{header: {key: x-failed-on, value: main}, append: false}]
    - applyTo: HTTP_ROUTE
      match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: spare}}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.custom_response:
              "@type": type.googleapis.com/udpa.type.v1.TypedStruct
              type_url: type.googleapis.com/envoy.extensions.filters.http.custom_response.v3.CustomResponse
              value:
                with_request_body: {max_request_bytes: 16}
                custom_response_matcher:
                  matcher_list:
                    matchers:
                      - predicate:
                          not_matcher:
                            single_predicate:
                              input:
                                name: class
                                typed_config:
                                  "@type": type.googleapis.com/envoy.type.matcher.v3.HttpResponseStatusCodeClassMatchInput
                              value_match: {exact: 2xx}
                        on_match:
                          action:
                            name: again
                            typed_config:
                              "@type": type.googleapis.com/udpa.type.v1.TypedStruct
                              type_url: type.googleapis.com/envoy.extensions.http.custom_response.redirect_policy.v3.RedirectPolicy
                              value:
                                use_original_request_uri: true
                                use_original_request_body: true
                                keep_original_response_code: false
                                max_internal_redirects: 2
                                only_redirect_upstream_code: true
                                response_headers_to_add: [{header: {key: x-failed-on, value: spare}, append: false}]
    - applyTo: ROUTE_CONFIGURATION
      match: {context: GATEWAY}
      patch: {operation: MERGE, value: {internal_only_headers: [x-failed-on]}}
