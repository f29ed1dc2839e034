# Its pods are in ambient mode.
apiVersion: v1
kind: Namespace
metadata: {name: pay, labels: {istio.io/dataplane-mode: ambient}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: pay}
spec:
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec: {serviceAccountName: ledger, containers: [{name: app, image: registry.example.com/ledger:1}]}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: pay}
spec:
  selector: {app: ledger}
  ports: [{name: http, port: 80, targetPort: 8080}]
