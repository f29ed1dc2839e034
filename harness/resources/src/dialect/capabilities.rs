//! All that one control plane may do differently from another. No other code compares dialects or versions.

use chainproof_xds::config::Fork;

use super::clusters::Clusters;
use super::crds::Crds;
use super::endpoints::Endpoints;
use super::linked::Linked;
use super::routing::Routing;
use super::security::Security;
use super::skeleton::Skeleton;
use super::switch::Switch;
use super::tracing::Tracing;

/// What `wasmPhase` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mixing {
    None,
    /// As Higress ships it: a filter that is added takes a plugin slot (M1 to M7).
    Shipped,
    /// As it is proposed: any filter that is inserted takes one (Q1 to Q12).
    Proposed,
}

#[derive(Debug)]
pub struct Dialect {
    pub name: &'static str,
    pub root_namespace: &'static str,
    pub proxy_version: &'static str,
    /// The 38 of Envoy 1.38, if that is what the release's proxy is built on.
    pub envoy_minor: u32,
    pub linked: Linked,
    pub crds: Crds,
    pub clusters: Clusters,
    pub endpoints: Endpoints,
    pub security: Security,
    pub mixing: Mixing,
    /// What its proxies have that stock Envoy and Istio's agent lack (H11, H12, W6).
    pub fork: Fork,
    pub http: Skeleton,
    pub waypoint: Skeleton,
    /// The rules that ordering.md marks as unverified for it.
    pub unverified_rules: &'static [&'static str],

    // What is installed.
    /// A validating webhook stands behind the CRDs' schemas (D9, V16).
    pub admission_webhook: bool,
    /// The install has one gateway, on port 80, and resources are meant for it unless they say otherwise.
    pub bundled_gateway: bool,
    /// A controller reads Ingresses and its own ConfigMap, and makes routes and default patches of them (C5, C6).
    pub ingress_controller: bool,
    /// The pods that are deployed for a Gateway have a label with its class (IN5).
    pub gateway_class_label: bool,

    // What the CRDs have.
    /// `extensions.higress.io`'s WasmPlugin (D2).
    pub controller_plugins: bool,
    /// Plugins are TrafficExtensions, and WasmPlugins are translated (O6, W2).
    pub traffic_extensions: bool,
    /// EnvoyFilter's `wasmPhase` and `wasmPriority` (D4).
    pub wasm_phase_fields: bool,
    /// EnvoyFilter's `targetRefs` (D10).
    pub envoy_filter_targets: bool,
    /// A patch's `vhost.domainName` (D10).
    pub domain_name_match: bool,
    /// A patch's `WAYPOINT` context (S8).
    pub waypoint_context: bool,
    /// A patch's operation MERGE_AND_REPLACE_LIST (P32).
    pub list_replacing_merge: bool,
    /// A Sidecar's egress host that starts with `~` leaves services out (SC3).
    pub excluded_egress_hosts: bool,
    /// The outbound traffic policy ALLOW_ANY_DYNAMIC_DNS (SC14).
    pub dynamic_dns_egress: bool,

    // What is generated.
    /// The legacy names of network filters still work as anchors (P9).
    pub legacy_network_anchors: bool,
    /// `proxyHeaders` has `xForwardedHost` and `xForwardedPort` (LS1).
    pub forwarded_host_and_port: bool,
    /// An outbound listener with a socket of its own accepts one connection at a time, as the others do (LS4).
    pub bound_outbound_accept_limit: bool,
    /// A ProxyConfig has `connectionSettings` (LS2).
    pub connection_settings: bool,
    /// A gateway can have one route configuration for each host (D11).
    pub scoped_routes: bool,
    /// A gateway can take connections both with and without a PROXY header.
    pub optional_proxy_protocol: bool,
    /// A ProxyConfig has `disableAlpnH2` (H54).
    pub optional_alpn_h2: bool,
    /// Switches decide about `grpc_stats` and the inference filter (B11, B12).
    pub switched_built_ins: bool,
    /// A plugin that fails open has an empty default config (W7).
    pub fail_open_default_config: bool,
    /// Every proxy gets the boolean `fail_open` in place of a failure policy (W5).
    pub boolean_fail_open: bool,
    /// Proxies before 1.25 get the boolean `fail_open` in place of a failure policy (W5).
    pub boolean_fail_open_for_old_proxies: bool,
    /// A sidecar has a dynamic forward proxy for wildcard hosts with DYNAMIC_DNS (B16).
    pub dynamic_dns: bool,
    /// A waypoint's HTTP chain for a wildcard host has one (B16).
    pub waypoint_dynamic_dns: bool,
    /// So has its TCP chain, by SNI (B19).
    pub waypoint_sni_forward_proxy: bool,
    /// A waypoint joins the routes of all of a service's VirtualServices, and not only the first's (WP4).
    pub waypoint_joins_routes: bool,
    /// A waypoint's default route retries as a client's does (WP4).
    pub waypoint_retries_by_default: bool,
    /// A waypoint has the TLS inspector if some port is TLS, and not if some port is not (WP3).
    pub waypoint_inspects_for_tls_ports: bool,
    /// A waypoint has the listeners and clusters for a tunnel inside a tunnel (WP1).
    pub waypoint_double_tunnel: bool,
    /// A waypoint's clusters hand on what Istio's metadata says of the endpoint (WP6).
    pub waypoint_passes_istio_metadata: bool,
    /// A connection that carries tunnels is closed after the mesh's `hboneIdleTimeout` (WP1).
    pub tunnel_idle_timeout: bool,
    /// The text in a tunnel's filter state has a hash (WP1).
    pub hashable_filter_state: bool,
    /// A waypoint's chain takes the Telemetry of its service's namespace (B14).
    pub waypoint_foreign_telemetry: bool,
    /// Among namespaces with a route's destination, a Kubernetes Service wins, then the oldest (SC5).
    pub destinations_prefer_kubernetes: bool,
    /// An annotation has a waypoint put the client's identity in XFCC (B16).
    pub waypoint_client_identity: bool,
    /// ECDS gives a waypoint the plugins of its services' namespaces (W8).
    pub waypoint_foreign_plugins: bool,
    /// Each CUSTOM provider has its own `rbac` (B6).
    pub rbac_per_provider: bool,
    /// `istioctl analyze` accepts REPLACE on a virtual host (A2).
    pub analyzer_allows_host_replace: bool,
    /// Joins the parts of the name that a Gateway API listener gets as an Istio Gateway.
    pub generated_name_separator: &'static str,
    pub routing: Routing,
    pub tracing: Tracing,
    pub switches_on: &'static [Switch],
}
