description: A policy that fits every response sends even a served request again
rules: [H11, H41]
dialects: [higress]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: fallback, namespace: higress-system}
    spec:
      configPatches:
        - applyTo: HTTP_ROUTE
          match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: shop/orders}}}}
          patch:
            operation: MERGE
            value:
              typed_per_filter_config:
                envoy.filters.http.custom_response:
                  "@type": type.googleapis.com/udpa.type.v1.TypedStruct
                  type_url: type.googleapis.com/envoy.extensions.filters.http.custom_response.v3.CustomResponse
                  value:
                    custom_response_matcher:
                      on_no_match:
                        action:
                          name: again
                          typed_config:
                            "@type": type.googleapis.com/udpa.type.v1.TypedStruct
                            type_url: type.googleapis.com/envoy.extensions.http.custom_response.redirect_policy.v3.RedirectPolicy
                            value: {use_original_request_uri: true, max_internal_redirects: 1}
requests:
  - expect: {status: 200, route: shop/orders, attempts: 2}
