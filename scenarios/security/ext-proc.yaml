description: A filter behind ext_proc sees the header that the processor sets
dialects: istio
proxy: {role: gateway, namespace: istio-system, port: 8080}
resources:
  - apiVersion: v1
    kind: Service
    metadata: {name: processor, namespace: shop}
    spec:
      selector: {app: processor}
      ports: [{name: grpc, port: 9000}]
  - apiVersion: networking.istio.io/v1alpha3
    kind: EnvoyFilter
    metadata: {name: processor, namespace: istio-system}
    spec:
      configPatches:
        - applyTo: HTTP_FILTER
          match: {context: GATEWAY}
          patch:
            operation: INSERT_FIRST
            value:
              name: envoy.filters.http.ext_proc
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                grpc_service: {envoy_grpc: {cluster_name: "outbound|9000||processor.shop.svc.cluster.local"}}
  - apiVersion: extensions.istio.io/v1alpha1
    kind: WasmPlugin
    metadata: {name: consumer, namespace: istio-system}
    spec: {url: "oci://registry.example.com/consumer:1"}
stand_ins:
  consumer: {require_header: x-chainproof-ext-proc, else_status: 400}
requests:
  - expect: {status: 200, order: [ext_proc, consumer], upstream_headers: {x-chainproof-ext-proc: seen}}
