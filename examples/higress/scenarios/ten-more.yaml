description: The package's other ten modules load, and a request passes them all
rules: [H12]
dialects: [higress-2.2]
proxy: {role: gateway, namespace: higress-system, port: 80, host: shop.example.com}
resources:
  - ../k8s/routes.yaml
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: ai-data-masking, namespace: higress-system}
    spec:
      url: oci://registry.example.com/ai-data-masking:1
      defaultConfig: {deny_words: [forbidden]}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: ai-statistics, namespace: higress-system}
    spec: {url: "oci://registry.example.com/ai-statistics:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: generic-proxy-router, namespace: higress-system}
    spec: {url: "oci://registry.example.com/generic-proxy-router:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: ip-acl, namespace: higress-system}
    spec: {url: "oci://registry.example.com/ip-acl:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: lb, namespace: higress-system}
    spec: {url: "oci://registry.example.com/lb:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: lb-decision-service, namespace: higress-system}
    spec: {url: "oci://registry.example.com/lb-decision-service:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: lb-least-load, namespace: higress-system}
    spec: {url: "oci://registry.example.com/lb-least-load:1"}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: lb-session-affinity, namespace: higress-system}
    spec:
      url: oci://registry.example.com/lb-session-affinity:1
      defaultConfig: {sessionKeys: [{header: x-session}]}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: set-header-pre-route, namespace: higress-system}
    spec:
      url: oci://registry.example.com/set-header-pre-route:1
      defaultConfig: {routeNameHeader: x-route, clusterNameHeader: x-cluster, enableOnPathPrefix: [/orders]}
  - apiVersion: extensions.higress.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: token-usage, namespace: higress-system}
    spec: {url: "oci://registry.example.com/token-usage:1"}
modules:
  ai-data-masking: ../modules/ai-data-masking.wasm
  ai-statistics: ../modules/ai-statistics.wasm
  generic-proxy-router: ../modules/generic-proxy-router.wasm
  ip-acl: ../modules/ip-acl.wasm
  lb: ../modules/lb.wasm
  lb-decision-service: ../modules/lb-decision-service.wasm
  lb-least-load: ../modules/lb-least-load.wasm
  lb-session-affinity: ../modules/lb-session-affinity.wasm
  set-header-pre-route: ../modules/set-header-pre-route.wasm
  token-usage: ../modules/token-usage.wasm
requests:
  - path: /orders
    expect:
      status: 200
      order:
        - ai-data-masking
        - ai-statistics
        - generic-proxy-router
        - ip-acl
        - lb
        - lb-decision-service
        - lb-least-load
        - lb-session-affinity
        - set-header-pre-route
        - token-usage
      upstream_headers: {x-route: shop/orders, x-cluster: orders.shop.svc.cluster.local}
