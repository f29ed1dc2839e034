//! The control planes, as data. One planner reads all of them.

mod control_plane;
mod crds;
mod linked;
mod routing;
mod rows;
mod security;

use chainproof_xds::config::Fork;
pub use control_plane::{ControlPlane, Switch, parse_flag};
pub use crds::Crds;
use itertools::join;
pub use linked::Linked;
pub use routing::Routing;
pub use rows::{BEFORE_HCM, DIALECTS, TCP};
use rows::{HIGRESS_2_2, ISTIO_1_30};
use security::Security;
use serde::{Deserialize, Serialize};

pub const HIGRESS_NAMESPACE: &str = "higress-system";

/// A plugin slot in the chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Phase {
    Authn,
    Authz,
    Stats,
    #[default]
    #[serde(rename = "UNSPECIFIED_PHASE", alias = "UNSPECIFIED")]
    Unspecified,
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Authn, Self::Authz, Self::Stats, Self::Unspecified];

    pub fn name(self) -> &'static str {
        match self {
            Self::Authn => "AUTHN",
            Self::Authz => "AUTHZ",
            Self::Stats => "STATS",
            Self::Unspecified => "UNSPECIFIED_PHASE",
        }
    }
}

/// One place in a chain's skeleton. The planner decides whether it holds a filter (B5 to B17).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Slot(Phase),
    MetadataExchange,
    Custom,
    Jwt,
    Policy,
    HigressDefaults,
    InferencePool,
    GrpcWeb,
    GrpcStats,
    Alpn,
    Fault,
    Cors,
    Stats,
    StatefulSession,
    DynamicForwardProxy,
    Xfcc,
    OnDemand,
    UpstreamPeerMetadata,
    Router,
}

#[derive(Debug)]
pub struct Skeleton {
    pub rule: &'static str,
    pub entries: &'static [Entry],
}

/// What `wasmPhase` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mixing {
    None,
    /// M1 to M7.
    Shipped,
    /// Q1 to Q12.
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
    /// A gateway can have one route configuration for each host (D11).
    pub scoped_routes: bool,
    /// A gateway can take connections both with and without a PROXY header.
    pub optional_proxy_protocol: bool,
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
    pub switches_on: &'static [Switch],
}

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
