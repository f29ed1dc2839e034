description: A client is in the mesh's own trust domain
dialects: istio
proxy: {role: sidecar-inbound, namespace: books, labels: {app: ledger}, port: 8080}
resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: istio, namespace: istio-system}
    data: {mesh: "trustDomain: corp.example"}
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: clerks, namespace: books}
    spec:
      rules: [{from: [{source: {principals: [corp.example/ns/office/sa/clerk]}}]}]
requests:
  - {name: the clerk, from: {namespace: office, service_account: clerk}, expect: {status: 200}}
