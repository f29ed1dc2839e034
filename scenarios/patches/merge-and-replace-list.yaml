description: MERGE_AND_REPLACE_LIST drops what an earlier MERGE put in the list
rules: [P32]
dialects: istio-1.31+
proxy: {role: sidecar-inbound, namespace: shop, port: 8080}
resources:
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: first, namespace: shop}
    spec:
      configPatches:
        - applyTo: VIRTUAL_HOST
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: MERGE
            value:
              response_headers_to_add: [{header: {key: x-list, value: first}}]
        - applyTo: VIRTUAL_HOST
          match: {context: SIDECAR_INBOUND}
          patch:
            operation: MERGE_AND_REPLACE_LIST
            value:
              response_headers_to_add: [{header: {key: x-list, value: second}, append_action: ADD_IF_ABSENT}]
requests:
  - path: /
    expect: {status: 200, response_headers: {x-list: second}}
