description: An inbound route configuration goes by the target port, and its virtual host by the service port
rules: [L4, P10]
dialects: istio
proxy: {role: sidecar-inbound, namespace: shop, labels: {app: cart}, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: cart, namespace: shop}
    spec:
      selector: {app: cart}
      ports: [{name: http, port: 80, targetPort: 8080}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: headers, namespace: shop}
    spec:
      configPatches:
        - applyTo: ROUTE_CONFIGURATION
          match: {context: SIDECAR_INBOUND, routeConfiguration: {portNumber: 8080}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-target-port, value: "yes"}}]
        - applyTo: ROUTE_CONFIGURATION
          match: {context: SIDECAR_INBOUND, routeConfiguration: {portNumber: 80}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-service-port, value: "yes"}}]
        - applyTo: VIRTUAL_HOST
          match:
            context: SIDECAR_INBOUND
            routeConfiguration: {vhost: {name: "inbound|http|80"}}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-virtual-host, value: "yes"}}]
requests:
  - expect: {response_headers: {x-target-port: "yes", x-service-port: null, x-virtual-host: "yes"}}
