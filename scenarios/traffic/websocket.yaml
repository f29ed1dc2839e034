description: A WebSocket is upgraded through the gateway, and carries messages both ways
rules: [B26, SC1]
dialects: [istio-1.31]
proxy: {workload: shop/edge, port: 80, host: shop.example.com, protocol: websocket}
resources:
  - edge.manifests.yaml
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: store, namespace: shop}
    spec:
      parentRefs: [{name: edge}]
      rules:
        - matches: [{path: {value: /chat}}]
          backendRefs: [{name: chat, port: 80}]
requests:
  - name: a message comes back
    path: /chat
    body: hello
    expect: {status: 101, echoed: true, response_body: hello, upstream_headers: {upgrade: websocket}}
  - name: the backend declines
    path: /chat
    upstream: {status: 401}
    expect: {status: 401, echoed: false}
  - name: no route
    path: /shout
    expect: {status: 404, echoed: false}
steps:
  - name: a patch takes the upgrade away
    apply:
      - apiVersion: networking.istio.io/v1alpha3
        kind: EnvoyFilter
        metadata: {name: no-websocket, namespace: shop}
        spec:
          configPatches:
            - applyTo: HTTP_ROUTE
              patch:
                operation: MERGE
                value: {route: {upgrade_configs: [{upgrade_type: websocket, enabled: false}]}}
    requests:
      - path: /chat
        expect: {status: 403, echoed: false, attempts: 0}
