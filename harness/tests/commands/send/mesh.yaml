# Each feature that a path can cross, on a host or a workload of its own.
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: pay, labels: {istio.io/dataplane-mode: ambient}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: old}}
---
# Clients: with a sidecar, in ambient mode, and with neither.
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, labels: {app: web}}
spec:
  {serviceAccountName: web, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: till, namespace: pay, labels: {app: till}}
spec:
  {serviceAccountName: till, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: cron, namespace: old, labels: {app: cron}}
spec:
  {serviceAccountName: cron, containers: [{name: app, image: app}]}
---
# An ingress gateway that ends TLS, passes it through, or is behind a load balancer that speaks PROXY.
apiVersion: v1
kind: Pod
metadata: {name: ingress, namespace: istio-system, labels: {istio: ingressgateway, sidecar.istio.io/inject: 'true'}, annotations: {inject.istio.io/templates: gateway}}
spec:
  {serviceAccountName: ingress, containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: v1
kind: Service
metadata: {name: ingress, namespace: istio-system}
spec:
  {selector: {istio: ingressgateway}, ports: [{name: http, port: 80, targetPort: 8080}, {name: https, port: 443, targetPort: 8443}, {name: http-balanced, port: 81, targetPort: 8081}]}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec:
  selector: {istio: ingressgateway}
  servers:
    - {port: {number: 80, name: http, protocol: HTTP}, hosts: [shop.example.com], tls: {httpsRedirect: true}}
    - {port: {number: 80, name: loop, protocol: HTTP}, hosts: [loop.example.com]}
    - {port: {number: 81, name: balanced, protocol: HTTP}, hosts: [shop.example.com]}
    - {port: {number: 443, name: https, protocol: HTTPS}, hosts: [shop.example.com], tls: {mode: SIMPLE, credentialName: shop}}
    - {port: {number: 443, name: partners, protocol: HTTPS}, hosts: [b2b.example.com], tls: {mode: MUTUAL, credentialName: b2b}}
    - {port: {number: 443, name: tls, protocol: TLS}, hosts: [vault.example.com], tls: {mode: PASSTHROUGH}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: storefront, namespace: shop}
spec:
  hosts: [shop.example.com, b2b.example.com]
  gateways: [edge]
  http:
    - {name: cart, match: [{uri: {prefix: /cart}}], route: [{destination: {host: cart, port: {number: 80}}}]}
    - {name: account, match: [{uri: {prefix: /account}}], route: [{destination: {host: account}}]}
    - {name: slow, match: [{uri: {prefix: /slow}}], timeout: 0.2s, route: [{destination: {host: slow}}]}
    - name: down
      match: [{uri: {prefix: /down}}]
      retries: {attempts: 2, retryOn: 5xx}
      route: [{destination: {host: slow}}]
    - {name: lost, match: [{uri: {prefix: /lost}}], route: [{destination: {host: cart, subset: v9, port: {number: 80}}}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: vault, namespace: shop}
spec:
  hosts: [vault.example.com]
  gateways: [edge]
  tls: [{match: [{sniHosts: [vault.example.com]}], route: [{destination: {host: vault}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: loop, namespace: shop}
spec:
  hosts: [loop.example.com]
  gateways: [edge]
  http: [{name: again, route: [{destination: {host: ingress.istio-system.svc.cluster.local, port: {number: 80}}}]}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: balanced, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
    - applyTo: LISTENER_FILTER
      match: {listener: {portNumber: 8081}}
      patch:
        operation: INSERT_FIRST
        value:
          name: proxy_protocol
          typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: blocked, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  action: DENY
  rules: [{from: [{source: {remoteIpBlocks: [203.0.113.0/24]}}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: vault, namespace: shop, labels: {app: vault}}
spec:
  {serviceAccountName: vault, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: vault, namespace: shop}
spec:
  {selector: {app: vault}, ports: [{name: tls, port: 8200}]}
---
# A STRICT server for HTTP and gRPC.
apiVersion: v1
kind: Pod
metadata: {name: cart, namespace: shop, labels: {app: cart}}
spec:
  {serviceAccountName: cart, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec:
  {selector: {app: cart}, ports: [{name: http, port: 80, targetPort: 8080}, {name: grpc, port: 9000}]}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: cart, namespace: shop}
spec:
  {selector: {matchLabels: {app: cart}}, mtls: {mode: STRICT}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  action: DENY
  rules:
    - to: [{operation: {paths: [/cart/debug]}}]
    - to: [{operation: {paths: [/metrics]}}, {operation: {paths: [/cart/admin, /shop.Cart/Empty], methods: [POST]}}]
---
# Only its own sidecar checks tokens.
apiVersion: v1
kind: Pod
metadata: {name: account, namespace: shop, labels: {app: account}}
spec:
  {serviceAccountName: account, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: account, namespace: shop}
spec:
  {selector: {app: account}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: account, namespace: shop}
spec:
  {selector: {matchLabels: {app: account}}, jwtRules: [{issuer: 'https://id.example.com', jwksUri: 'https://id.example.com/keys'}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: account, namespace: shop}
spec:
  {selector: {matchLabels: {app: account}}, rules: [{from: [{source: {requestPrincipals: ['*']}}]}]}
---
# Its script calls another service, which takes its time under /slow, and answers 503 under /down.
apiVersion: v1
kind: Pod
metadata: {name: slow, namespace: shop, labels: {app: slow}}
spec:
  {serviceAccountName: slow, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: slow, namespace: shop}
spec:
  {selector: {app: slow}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: lookup, namespace: shop}
spec:
  workloadSelector: {labels: {app: slow}}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: SIDECAR_INBOUND}
      patch:
        operation: INSERT_FIRST
        value:
          name: lookup
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle)
                if handle:headers():get(":path") == "/down" then handle:respond({[":status"] = "503"}, "") end
                local body = handle:body()
                local text = body and body:getBytes(0, body:length()) or ""
                local asked = {[":method"] = "GET", [":path"] = "/", [":authority"] = "cart"}
                local answer = handle:httpCall("outbound|80||cart.shop.svc.cluster.local", asked, "", 5000)
                handle:logWarn(answer[":status"] .. " " .. (handle:headers():get("x-api-key") or "") .. " " .. text)
              end
    - applyTo: HTTP_FILTER
      match: {context: SIDECAR_INBOUND}
      patch:
        operation: INSERT_FIRST
        value:
          name: delay
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
            delay: {fixed_delay: 60s, percentage: {numerator: 100}}
            headers: [{name: ':path', string_match: {exact: /slow}}]
---
# A split, whose second subset is told to use plain text.
apiVersion: v1
kind: Pod
metadata: {name: search-v1, namespace: shop, labels: {app: search, version: v1}}
spec:
  {serviceAccountName: search-v1, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: search-v2, namespace: shop, labels: {app: search, version: v2}}
spec:
  {serviceAccountName: search-v2, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: search, namespace: shop}
spec:
  {selector: {app: search}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: search, namespace: shop}
spec:
  {selector: {matchLabels: {app: search}}, mtls: {mode: STRICT}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: search, namespace: shop}
spec:
  host: search
  subsets:
    - {name: v1, labels: {version: v1}}
    - {name: v2, labels: {version: v2}, trafficPolicy: {tls: {mode: DISABLE}}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: search, namespace: shop}
spec:
  hosts: [search]
  http: [{route: [{destination: {host: search, subset: v1}, weight: 90}, {destination: {host: search, subset: v2}, weight: 10}]}]
---
# A headless StatefulSet, under a NetworkPolicy and with a port that its sidecar does not get.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {traffic.sidecar.istio.io/excludeInboundPorts: '9187'}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec:
  {selector: {app: db}, ports: [{name: tcp, port: 5432}], clusterIP: None}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: db, namespace: shop}
spec:
  {podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress]}
---
# A host outside, through an egress gateway that starts TLS.
apiVersion: v1
kind: Pod
metadata: {name: egress, namespace: istio-system, labels: {istio: egressgateway, sidecar.istio.io/inject: 'true'}, annotations: {inject.istio.io/templates: gateway}}
spec:
  {serviceAccountName: egress, containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: v1
kind: Service
metadata: {name: egress, namespace: istio-system}
spec:
  {selector: {istio: egressgateway}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: rates, namespace: shop}
spec:
  hosts: [rates.example.org, maps.example.org]
  resolution: DNS
  ports: [{number: 80, name: http, protocol: HTTP}, {number: 443, name: https, protocol: HTTPS}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: egress, namespace: shop}
spec:
  selector: {istio: egressgateway}
  servers: [{port: {number: 80, name: https, protocol: HTTPS}, hosts: [rates.example.org], tls: {mode: ISTIO_MUTUAL}}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: egress, namespace: shop}
spec:
  host: egress.istio-system.svc.cluster.local
  trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: rates.example.org}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: rates, namespace: shop}
spec:
  host: rates.example.org
  trafficPolicy: {portLevelSettings: [{port: {number: 443}, tls: {mode: SIMPLE}}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: rates, namespace: shop}
spec:
  hosts: [rates.example.org]
  gateways: [mesh, egress]
  http:
    - {match: [{gateways: [mesh], port: 80}], route: [{destination: {host: egress.istio-system.svc.cluster.local}}]}
    - {match: [{gateways: [egress], port: 80}], route: [{destination: {host: rates.example.org, port: {number: 443}}}]}
---
# A Gateway API gateway in front of an ambient pod, which ztunnel guards.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door, namespace: pay}
spec:
  {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP, hostname: pay.example.com}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: ledger, namespace: pay}
spec:
  {parentRefs: [{name: door}], rules: [{backendRefs: [{name: ledger, port: 80}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: ledger, namespace: pay, labels: {app: ledger}}
spec:
  {serviceAccountName: ledger, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: ledger, namespace: pay}
spec:
  {selector: {app: ledger}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: ledger, namespace: pay}
spec:
  selector: {matchLabels: {app: ledger}}
  rules:
    - from: [{source: {principals: [cluster.local/ns/pay/sa/door-istio]}}]
    - from: [{source: {principals: [cluster.local/ns/pay/sa/till]}}]
      to: [{operation: {methods: [GET]}}]
---
# A pod with a waypoint of its own.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: gate, namespace: pay, labels: {istio.io/waypoint-for: workload}}
spec:
  {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bank, namespace: pay, labels: {app: bank, istio.io/use-waypoint: gate}}
spec:
  {serviceAccountName: bank, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: bank, namespace: pay}
spec:
  {selector: {app: bank}, ports: [{name: http, port: 8080}], clusterIP: None}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: read-only, namespace: pay}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: gate}]
  rules: [{to: [{operation: {methods: [GET]}}]}]
