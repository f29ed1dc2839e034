# The mixed-sorting proposal's example. Envoy has no such filter type.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: custom-authn-filter, namespace: istio-system}
spec:
  wasmPhase: AUTHN
  wasmPriority: 100
  priority: 10
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: SIDECAR_INBOUND}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.custom_authn
          typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.custom_authn.v3.CustomAuthn}
