# One insertion for each naming scheme. The one whose anchor is missing does nothing.
description: The nearest that Istio can do is to anchor rag-mcp on a plugin's generated name, which varies by release
rules: [D3, W1, W2, P22]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: jwt-auth, namespace: istio-system}
    spec: {url: "oci://registry.example.com/jwt-auth:1", phase: AUTHN, priority: 300}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: quota, namespace: istio-system}
    spec: {url: "oci://registry.example.com/quota:1", phase: AUTHN, priority: 100}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: rag-mcp, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter: {name: extensions.istio.io/wasmplugin/istio-system.jwt-auth}
          patch:
            operation: INSERT_AFTER
            value:
              name: rag-mcp
              config_discovery:
                config_source: {ads: {}}
                type_urls: [type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config]
        - applyTo: HTTP_FILTER
          match:
            context: GATEWAY
            listener:
              filterChain:
                filter:
                  name: envoy.filters.network.http_connection_manager
                  subFilter:
                    name: extensions.istio.io/trafficextension/istio-system.jwt-auth~istio-translated-wasmplugin
          patch:
            operation: INSERT_AFTER
            value:
              name: rag-mcp
              config_discovery:
                config_source: {ads: {}}
                type_urls: [type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config]
        - applyTo: EXTENSION_CONFIG
          patch:
            operation: ADD
            value:
              name: rag-mcp
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.golang.v3alpha.Config
                library_id: rag-mcp
                library_path: /var/lib/istio/envoy/rag-mcp.so
                plugin_name: rag-mcp
stand_ins:
  jwt-auth: {require_header: authorization, else_status: 401}
requests:
  - name: with a token
    path: /mcp
    headers: {authorization: Bearer test}
    expect: {status: 200, order: [jwt-auth, rag-mcp, quota], response_order: [quota, rag-mcp, jwt-auth]}
  - name: anonymous
    path: /mcp
    expect: {status: 401, answered_by: jwt-auth, absent: [rag-mcp, quota]}
findings: [anchor-missing]
