apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: assistant, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  rules:
    - matches: [{headers: [{name: x-model, value: spare}]}]
      backendRefs: [{name: canary, port: 80}]
    - retry: {codes: [503], attempts: 2}
      backendRefs: [{name: cart, port: 80}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: moderator, namespace: shop}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_FIRST
        value:
          name: moderator
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                local function report(handle, path, body, does_not_wait)
                  local head = {[":method"] = "POST", [":path"] = path, [":authority"] = "canary", ["x-from"] = "edge"}
                  handle:httpCall("outbound|80||canary.shop.svc.cluster.local", head, body, 10000, does_not_wait)
                end

                function envoy_on_request(handle)
                  if handle:headers():get("x-moderate") then
                    local body = handle:body()
                    report(handle, "/check", body:getBytes(0, body:length()), false)
                  end
                end

                function envoy_on_response(handle)
                  if handle:headers():get("x-hold") then handle:body() end
                  if handle:headers():get("x-log") then report(handle, "/log", "done", true) end
                end
