description: On a path, the calls of a script at the gateway and of ext_authz at the sidecar get their answers
rules: [AZ8]
dialects: [istio-1.30]
resources:
  - mesh.manifests.yaml
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: istio, namespace: istio-system}
    data:
      mesh: "extensionProviders: [{name: opa, envoyExtAuthzGrpc: {service: cart.shop.svc.cluster.local, port: 9000}}]"
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: opa, namespace: shop}
    spec: {selector: {matchLabels: {app: cart}}, action: CUSTOM, provider: {name: opa}, rules: [{}]}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules: [{backendRefs: [{name: cart, port: 80}]}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: ask-first, namespace: shop}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: ask-first
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                default_source_code:
                  inline_string: |
                    function envoy_on_request(handle)
                      local question = {[":method"] = "GET", [":path"] = "/", [":authority"] = "canary"}
                      local answer = handle:httpCall("outbound|80||canary.shop.svc.cluster.local", question, nil, 10000)
                      if answer[":status"] ~= "200" then handle:respond({[":status"] = answer[":status"]}, "") end
                    end
requests:
  - name: the script is refused
    client: outside
    url: http://shop.example.com
    calls: {"*": {status: 401}}
    expect: {status: 401, stopped_by: shop/edge, answered_by: ask-first}
  - name: ext_authz is refused
    client: outside
    url: http://shop.example.com
    calls: {"cart.shop.svc.cluster.local:9000": {status: 302, headers: {location: /login}}}
    expect: {status: 302, stopped_by: shop/cart, response_headers: {location: /login}}
  - name: both agree
    client: outside
    url: http://shop.example.com
    calls: {"*": {headers: {x-user: grace}}}
    expect: {served_by: shop/cart, attempts: 1, upstream_headers: {x-user: grace}}
