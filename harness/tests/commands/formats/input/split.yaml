# A sidecar's request goes to either of two ambient pods. One of them refuses it.
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: pay, labels: {istio.io/dataplane-mode: ambient}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ledger-v1, namespace: pay, labels: {app: ledger, version: v1}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: ledger-v2, namespace: pay, labels: {app: ledger, version: v2}}}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: pay}
spec: {selector: {app: ledger}, ports: [{name: http, port: 80}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: only-pay, namespace: pay}
spec:
  selector: {matchLabels: {version: v1}}
  rules: [{from: [{source: {namespaces: [pay]}}]}]
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: stamp, namespace: shop}
spec: {url: 'oci://127.0.0.1:1/stamp:1'}
