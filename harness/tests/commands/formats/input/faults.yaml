# Its anchor is misspelt.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: audit, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  priority: 1
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.ruoter}
      patch:
        operation: INSERT_BEFORE
        value:
          name: audit
          typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}
---
# It has no url.
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: metrics, namespace: istio-system}
spec: {phase: STATS}
