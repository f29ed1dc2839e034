# A gateway, two sidecars in one namespace and one in another, and a resource of each kind that reaches some of them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge, namespace: istio-system}
spec:
  template:
    metadata: {labels: {istio: ingressgateway}, annotations: {inject.istio.io/templates: gateway}}
    spec: {containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  servers: [{port: {number: 8080, name: http, protocol: HTTP}, hosts: [shop.example.com]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: storefront, namespace: shop}
spec:
  hosts: [shop.example.com]
  gateways: [istio-system/edge]
  http:
    - name: checkout
      match: [{uri: {prefix: /pay}}]
      route: [{destination: {host: till}}]
    - name: rest
      route: [{destination: {host: cart}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: books, namespace: office}
spec:
  hosts: [ledger]
  http:
    - match: [{uri: {exact: /sum}}]
      route: [{destination: {host: ledger, subset: blue}}]
    - route: [{destination: {host: ledger}}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: ledger, namespace: office}
spec:
  host: ledger
  trafficPolicy: {connectionPool: {tcp: {maxConnections: 10}}}
  subsets: [{name: blue, labels: {colour: blue}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: app, ports: [{name: web, containerPort: 8080}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec: {selector: {app: cart}, ports: [{name: http, port: 80, targetPort: web}]}
---
apiVersion: v1
kind: Service
metadata: {name: till, namespace: shop}
spec: {selector: {app: till}, ports: [{name: http, port: 80, targetPort: 9000}]}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: office}
spec: {selector: {app: ledger}, ports: [{name: http, port: 7000}, {name: tcp, port: 7001}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: bank, namespace: office}
spec: {hosts: [bank.example.com], resolution: DNS, ports: [{name: tls, number: 443, protocol: TLS}]}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: default, namespace: office}
spec: {egress: [{hosts: [./*]}]}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: office}
spec: {mtls: {mode: STRICT}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  action: DENY
  rules: [{to: [{operation: {paths: [/admin/*], methods: [GET]}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-debug, namespace: shop}
spec:
  action: DENY
  rules: [{to: [{operation: {paths: [/debug/*]}}]}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: sign-in, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  jwtRules: [{issuer: https://id.example.com, jwksUri: https://id.example.com/keys, audiences: [shop]}]
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: throttle, namespace: shop}
spec:
  url: oci://registry.example.com/throttle:1
  phase: AUTHZ
  priority: 7
  pluginConfig:
    perMinute: 60
    redis: {password: hunter2}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: guards, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_FIRST
        value:
          name: key-check
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                function envoy_on_request(h)
                  if h:headers():get("x-client") == nil then h:respond({[":status"] = "401"}, "") end
                end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_FIRST
        value:
          name: checker
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            failure_mode_allow: true
            grpc_service: {envoy_grpc: {cluster_name: checker}}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: patience, namespace: shop}
spec:
  workloadSelector: {labels: {app: till}}
  configPatches:
    - applyTo: CLUSTER
      match: {context: SIDECAR_OUTBOUND, cluster: {service: ledger.office.svc.cluster.local}}
      patch:
        operation: MERGE
        value: {connect_timeout: 2s}
