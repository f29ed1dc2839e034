apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: login, namespace: istio-system}
spec: {url: "oci://registry.example.com/login:1", phase: AUTHN}
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: billing, namespace: istio-system}
spec: {url: "oci://registry.example.com/billing:1", phase: STATS}
