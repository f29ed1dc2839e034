# An Envoy that takes all its config from `chainproof serve` on this machine.
# The harness starts its own Envoys from this file too, with another node id and private sockets.
node: {id: chainproof, cluster: chainproof}
dynamic_resources:
  ads_config:
    api_type: GRPC
    transport_api_version: V3
    set_node_on_first_message_only: true
    grpc_services:
      - envoy_grpc:
          cluster_name: ads
          retry_policy:
            retry_back_off: {base_interval: 0.050s, max_interval: 1s}
  cds_config: {ads: {}, resource_api_version: V3}
  lds_config: {ads: {}, resource_api_version: V3}
static_resources:
  clusters:
    - name: ads
      connect_timeout: 5s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: ads
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 18000}
# As in Istio's own bootstrap. Stock Envoy refuses all but the smallest regular expressions.
layered_runtime:
  layers:
    - name: istio
      static_layer: {re2.max_program_size.error_level: 32768}
# Nothing reads the statistics, and creating them is much of the cost of a listener.
stats_config:
  stats_matcher: {reject_all: true}
  use_all_default_tags: false
