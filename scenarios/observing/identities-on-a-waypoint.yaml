description: A waypoint's rbac decides by the identity that the tunnel hands on
dialects: istio
proxy:
  role: waypoint
  namespace: books
  labels: {gateway.networking.k8s.io/gateway-name: waypoint}
  port: 80
  host: ledger.books.svc.cluster.local
resources:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: waypoint, namespace: books}
    spec:
      gatewayClassName: istio-waypoint
      listeners: [{name: mesh, port: 15008, protocol: HBONE}]
  - apiVersion: v1
    kind: Service
    metadata: {name: ledger, namespace: books, labels: {istio.io/use-waypoint: waypoint}}
    spec:
      selector: {app: ledger}
      ports: [{name: http, port: 80}]
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: clerks, namespace: books}
    spec:
      targetRefs: [{group: "", kind: Service, name: ledger}]
      rules: [{from: [{source: {principals: [cluster.local/ns/office/sa/clerk]}}]}]
requests:
  - {name: the clerk, from: {namespace: office, service_account: clerk}, expect: {status: 200}}
  - {name: another account, from: {namespace: office, service_account: intern}, expect: {status: 403, answered_by: rbac}}
  - {name: no stated identity, expect: {status: 403}}
