# A chat that OpenAI fails with a 5xx is sent again, with the header that the route `chat-fallback` matches.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: chat-fallback, namespace: higress-system}
spec:
  configPatches:
    - applyTo: HTTP_ROUTE
      match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: chat}}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.custom_response:
              "@type": type.googleapis.com/udpa.type.v1.TypedStruct
              type_url: type.googleapis.com/envoy.extensions.filters.http.custom_response.v3.CustomResponse
              value:
                with_request_body: {max_request_bytes: 1000000}
                custom_response_matcher:
                  matcher_list:
                    matchers:
                      - predicate:
                          single_predicate:
                            input:
                              name: class
                              typed_config:
                                "@type": type.googleapis.com/envoy.type.matcher.v3.HttpResponseStatusCodeClassMatchInput
                            value_match: {exact: 5xx}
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
                                only_redirect_upstream_code: true
                                request_headers_to_add: [{header: {key: x-higress-fallback-from, value: chat}, append: false}]
                                response_headers_to_add: [{header: {key: x-higress-fallback-from, value: chat}, append: false}]
---
# Only a replay may have that header. A client that sent it would pass by the first two plugins.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: fallback-header, namespace: higress-system}
spec:
  configPatches:
    - applyTo: ROUTE_CONFIGURATION
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value: {internal_only_headers: [x-higress-fallback-from]}
