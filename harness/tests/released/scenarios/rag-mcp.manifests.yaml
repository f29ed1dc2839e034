apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: jwt-auth, namespace: higress-system}
spec: {url: "oci://registry.example.com/jwt-auth:1", phase: AUTHN, priority: 300}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: rag-mcp, namespace: higress-system}
spec:
  wasmPhase: AUTHN
  wasmPriority: 200
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: ADD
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
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: quota, namespace: higress-system}
spec: {url: "oci://registry.example.com/quota:1", phase: AUTHN, priority: 100}
