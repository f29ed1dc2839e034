//! One row for each control plane, which says only how it differs from the one that it builds on.

use chainproof_xds::config::Fork;
use itertools::join;

use super::capabilities::{Dialect, Mixing};
use super::clusters::{CLUSTERS_1_27, CLUSTERS_1_28, CLUSTERS_1_29, CLUSTERS_1_30, CLUSTERS_1_31};
use super::crds::Crds;
use super::endpoints::{ENDPOINTS_1_27, ENDPOINTS_1_29, ENDPOINTS_1_30, ENDPOINTS_1_31};
use super::linked::Linked;
use super::routing::{ROUTING_1_27, ROUTING_1_28, ROUTING_1_29, ROUTING_1_30, ROUTING_1_31, ROUTING_HIGRESS};
use super::security::{SECURITY_1_27, SECURITY_1_28, SECURITY_1_29, SECURITY_1_30};
use super::skeleton::Entry::{self, *};
use super::skeleton::Phase::{self, *};
use super::skeleton::Skeleton;
use super::switch::Switch;
use super::tracing::{TRACING_1_27, TRACING_1_28, TRACING_1_29, TRACING_1_30};

pub const HIGRESS_NAMESPACE: &str = "higress-system";

#[rustfmt::skip]
const ISTIO_1_27: Dialect = Dialect {
    name: "istio-1.27",
    root_namespace: "istio-system",
    proxy_version: "1.27.9",
    envoy_minor: 35,
    endpoints: ENDPOINTS_1_27,
    linked: Linked::Istio127,
    crds: Crds::Istio127,
    clusters: CLUSTERS_1_27,
    security: SECURITY_1_27,
    mixing: Mixing::None,
    fork: Fork::NONE,
    http: Skeleton { rule: "B1", entries: &[
        MetadataExchange, Custom, Slot(Authn), Jwt, Slot(Authz), Policy, Slot(Phase::Stats), Slot(Unspecified),
        InferencePool, GrpcWeb, GrpcStats, Alpn, Fault, Cors, Entry::Stats, StatefulSession, DynamicForwardProxy, Router,
    ] },
    waypoint: Skeleton { rule: "B3", entries: &[
        Xfcc, Custom, Slot(Authn), Jwt, Slot(Authz), Policy, GrpcWeb, GrpcStats, Fault, Cors, DynamicForwardProxy,
        Slot(Phase::Stats), Slot(Unspecified), UpstreamPeerMetadata, Entry::Stats, Router,
    ] },
    unverified_rules: &[],
    admission_webhook: true,
    bundled_gateway: false,
    ingress_controller: false,
    gateway_class_label: false,
    controller_plugins: false,
    traffic_extensions: false,
    wasm_phase_fields: false,
    envoy_filter_targets: true,
    domain_name_match: true,
    waypoint_context: false,
    list_replacing_merge: false,
    excluded_egress_hosts: false,
    dynamic_dns_egress: false,
    legacy_network_anchors: false,
    forwarded_host_and_port: false,
    bound_outbound_accept_limit: false,
    connection_settings: false,
    scoped_routes: false,
    optional_proxy_protocol: false,
    optional_alpn_h2: false,
    switched_built_ins: false,
    fail_open_default_config: false,
    boolean_fail_open: false,
    boolean_fail_open_for_old_proxies: true,
    dynamic_dns: false,
    waypoint_dynamic_dns: false,
    waypoint_sni_forward_proxy: false,
    waypoint_joins_routes: false,
    waypoint_retries_by_default: false,
    waypoint_inspects_for_tls_ports: false,
    waypoint_double_tunnel: false,
    waypoint_passes_istio_metadata: false,
    tunnel_idle_timeout: false,
    hashable_filter_state: false,
    waypoint_foreign_telemetry: false,
    destinations_prefer_kubernetes: false,
    waypoint_client_identity: false,
    waypoint_foreign_plugins: false,
    rbac_per_provider: false,
    analyzer_allows_host_replace: false,
    generated_name_separator: "-",
    routing: ROUTING_1_27,
    tracing: TRACING_1_27,
    switches_on: &[Switch::MetadataExchange, Switch::GrpcStats, Switch::AlpnFilter],
};

const ISTIO_1_28: Dialect = Dialect {
    name: "istio-1.28",
    gateway_class_label: true,
    proxy_version: "1.28.10",
    envoy_minor: 36,
    linked: Linked::Istio128,
    crds: Crds::Istio128,
    clusters: CLUSTERS_1_28,
    security: SECURITY_1_28,
    waypoint_dynamic_dns: true,
    waypoint_joins_routes: true,
    waypoint_passes_istio_metadata: true,
    waypoint_inspects_for_tls_ports: true,
    generated_name_separator: "~",
    forwarded_host_and_port: true,
    bound_outbound_accept_limit: true,
    routing: ROUTING_1_28,
    tracing: TRACING_1_28,
    ..ISTIO_1_27
};

const ISTIO_1_29: Dialect = Dialect {
    name: "istio-1.29",
    proxy_version: "1.29.6",
    envoy_minor: 37,
    endpoints: ENDPOINTS_1_29,
    linked: Linked::Istio129,
    security: SECURITY_1_29,
    crds: Crds::Istio129,
    clusters: CLUSTERS_1_29,
    waypoint_context: true,
    boolean_fail_open_for_old_proxies: false,
    waypoint_sni_forward_proxy: true,
    waypoint_double_tunnel: true,
    tunnel_idle_timeout: true,
    hashable_filter_state: true,
    analyzer_allows_host_replace: true,
    routing: ROUTING_1_29,
    tracing: TRACING_1_29,
    ..ISTIO_1_28
};

const ISTIO_1_30: Dialect = Dialect {
    name: "istio-1.30",
    proxy_version: "1.30.3",
    envoy_minor: 38,
    endpoints: ENDPOINTS_1_30,
    linked: Linked::Istio130,
    crds: Crds::Istio130,
    clusters: CLUSTERS_1_30,
    security: SECURITY_1_30,
    traffic_extensions: true,
    dynamic_dns: true,
    waypoint_client_identity: true,
    waypoint_foreign_plugins: true,
    waypoint_foreign_telemetry: true,
    waypoint_retries_by_default: true,
    destinations_prefer_kubernetes: true,
    rbac_per_provider: true,
    routing: ROUTING_1_30,
    tracing: TRACING_1_30,
    ..ISTIO_1_29
};

/// From the release candidate 1.31.0-rc.0.
const ISTIO_1_31: Dialect = Dialect {
    name: "istio-1.31",
    proxy_version: "1.31.0",
    envoy_minor: 39,
    endpoints: ENDPOINTS_1_31,
    linked: Linked::Istio131,
    crds: Crds::Istio131,
    clusters: CLUSTERS_1_31,
    list_replacing_merge: true,
    connection_settings: true,
    excluded_egress_hosts: true,
    dynamic_dns_egress: true,
    routing: ROUTING_1_31,
    ..ISTIO_1_30
};

#[rustfmt::skip]
const HIGRESS_2_2: Dialect = Dialect {
    name: "higress-2.2",
    root_namespace: HIGRESS_NAMESPACE,
    proxy_version: "1.27.0",
    envoy_minor: 36,
    mixing: Mixing::Shipped,
    fork: Fork::HIGRESS,
    http: Skeleton { rule: "B2", entries: &[
        OnDemand, Cors, MetadataExchange, Custom, Slot(Authn), Jwt, Slot(Authz), Policy, HigressDefaults,
        Slot(Phase::Stats), Slot(Unspecified), InferencePool, GrpcWeb, GrpcStats, Alpn, Fault, Entry::Stats,
        StatefulSession, Router,
    ] },
    waypoint: Skeleton { rule: "B4", entries: &[
        Custom, Slot(Authn), Jwt, Slot(Authz), Policy, OnDemand, Cors, GrpcWeb, GrpcStats, Fault,
        Slot(Phase::Stats), Slot(Unspecified), UpstreamPeerMetadata, Entry::Stats, Router,
    ] },
    unverified_rules: &["B10", "B12", "B17", "L2", "L3", "P10"],
    admission_webhook: false,
    bundled_gateway: true,
    ingress_controller: true,
    controller_plugins: true,
    wasm_phase_fields: true,
    envoy_filter_targets: false,
    domain_name_match: false,
    legacy_network_anchors: true,
    scoped_routes: true,
    optional_proxy_protocol: true,
    optional_alpn_h2: true,
    switched_built_ins: true,
    fail_open_default_config: true,
    routing: ROUTING_HIGRESS,
    boolean_fail_open: true,
    switches_on: &[Switch::ScopedRoutes, Switch::RoutedClustersOnly],
    ..ISTIO_1_27
};

const PROPOSAL: Dialect = Dialect { name: "proposal", mixing: Mixing::Proposed, ..HIGRESS_2_2 };

pub static DIALECTS: [Dialect; 7] = [HIGRESS_2_2, PROPOSAL, ISTIO_1_27, ISTIO_1_28, ISTIO_1_29, ISTIO_1_30, ISTIO_1_31];

/// The network filters of a TCP chain, up to the protocol filters (B19).
#[rustfmt::skip]
pub const TCP: Skeleton = Skeleton { rule: "B19", entries: &[
    MetadataExchange, Custom, Slot(Authn), Slot(Authz), Policy, Slot(Phase::Stats), Slot(Unspecified), Entry::Stats,
] };

/// The network filters of an HTTP chain, up to the connection manager (B18).
pub const BEFORE_HCM: Skeleton = Skeleton {
    rule: "B18",
    entries: &[MetadataExchange, Slot(Authn), Slot(Authz), Slot(Phase::Stats), Slot(Unspecified)],
};

impl Dialect {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let known = || join(DIALECTS.iter().map(|dialect| dialect.name), ", ");
        let found = DIALECTS.iter().find(|dialect| dialect.name == name);
        found.ok_or_else(|| format!("`{name}` is not a dialect. The dialects are {}", known()))
    }

    /// Higress for input that only Higress understands, else the Istio that is taken when none is named.
    pub fn default_for(needs_higress: bool) -> &'static Self {
        if needs_higress { &HIGRESS_2_2 } else { &ISTIO_1_30 }
    }

    /// The dialect of Istio 1.`minor`, or of the nearest release that has one.
    pub fn nearest_istio(minor: u32) -> &'static Self {
        let distance = |dialect: &'static Self| Some((dialect.istio_minor()?.abs_diff(minor), dialect));
        let nearest = DIALECTS.iter().filter_map(distance).min_by_key(|(distance, _)| *distance);
        nearest.map_or(&ISTIO_1_30, |(_, dialect)| dialect)
    }

    /// The 30 of `istio-1.30`.
    pub fn istio_minor(&self) -> Option<u32> {
        self.name.strip_prefix("istio-1.")?.parse().ok()
    }

    /// Whether ordering.md marks the rule as unverified for this dialect.
    pub fn is_unverified(&self, rule: &str) -> bool {
        self.unverified_rules.contains(&rule)
    }
}
