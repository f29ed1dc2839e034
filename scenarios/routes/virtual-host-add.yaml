description: An insertion of a virtual host is an ADD, and later patches miss what it added
rules: [P17, P3, P26, P27]
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080, host: shop.example.com}
resources:
  - shop.manifests.yaml
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: hosts, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: VIRTUAL_HOST
          match:
            context: GATEWAY
            routeConfiguration: {vhost: {name: no-such-host}}
          patch:
            operation: INSERT_BEFORE
            value:
              name: status
              domains: [status.example.com]
              routes: [{name: status, match: {prefix: /}, direct_response: {status: 203}}]
        - applyTo: VIRTUAL_HOST
          match: {context: GATEWAY}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-merged, value: "yes"}}]
requests:
  - name: added host
    host: status.example.com
    expect: {status: 203, response_headers: {x-merged: null}}
  - name: generated host
    path: /cart
    expect: {response_headers: {x-merged: "yes"}}
