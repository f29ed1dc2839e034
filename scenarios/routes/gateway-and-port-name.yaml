description: routeConfiguration.gateway and portName match HTTPS servers only
rules: [P10, L3]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - apiVersion: networking.istio.io/v1
    kind: Gateway
    metadata: {name: edge, namespace: istio-system}
    spec:
      servers:
        - {port: {number: 8080, name: http-8080, protocol: HTTP}, hosts: ["*"]}
        - port: {number: 8443, name: secure, protocol: HTTPS}
          hosts: [shop.example.com]
          tls: {mode: SIMPLE, credentialName: edge-cert}
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: shop, namespace: istio-system}
    spec:
      hosts: [shop.example.com]
      gateways: [edge]
      http:
        - name: cart
          route:
            - destination: {host: cart.shop.svc.cluster.local, port: {number: 80}}
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: headers, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY, routeConfiguration: {gateway: istio-system/edge}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-by-gateway, value: "yes"}}]
        - applyTo: ROUTE_CONFIGURATION
          match: {context: GATEWAY, routeConfiguration: {portName: secure}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-by-port-name, value: "yes"}}]
requests:
  - name: HTTPS
    port: 8443
    tls: tls
    sni: shop.example.com
    expect: {response_headers: {x-by-gateway: "yes", x-by-port-name: "yes"}}
  - name: HTTP
    expect: {status: 200, response_headers: {x-by-gateway: null, x-by-port-name: null}}
