apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: wasm, namespace: istio-system}
spec: {url: "oci://registry.example.com/wasm:1", phase: AUTHN}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: filters, namespace: istio-system}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: &before-cors
        context: GATEWAY
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.cors}}
      patch:
        operation: INSERT_BEFORE
        value:
          name: guard
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                function envoy_on_request(handle)
                  local body = not handle:headers():get("x-refuse") and handle:body()
                  if body == false or (body and body:getBytes(0, body:length()) == "forbidden") then
                    handle:respond({[":status"] = "403"}, "denied")
                  end
                end
    - applyTo: HTTP_FILTER
      match: *before-cors
      patch:
        operation: INSERT_BEFORE
        value: {name: native, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
    - applyTo: HTTP_FILTER
      match: *before-cors
      patch:
        operation: INSERT_BEFORE
        value: {name: lua, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
