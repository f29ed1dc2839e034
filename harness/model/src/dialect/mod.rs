//! The control planes, as data. One planner reads all of them.

mod crds;
mod linked;
mod routing;
mod security;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use chainproof_text::{join, suggestion};
use chainproof_xds::config::Fork;
pub use crds::Crds;
pub use linked::Linked;
pub use routing::Routing;
use security::*;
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

use Entry::*;
use Phase::*;

#[rustfmt::skip]
const ISTIO_1_27: Dialect = Dialect {
    name: "istio-1.27",
    root_namespace: "istio-system",
    proxy_version: "1.27.9",
    linked: Linked::Istio127,
    crds: Crds::Istio127,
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
    scoped_routes: false,
    optional_proxy_protocol: false,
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
    waypoint_foreign_telemetry: false,
    destinations_prefer_kubernetes: false,
    waypoint_client_identity: false,
    waypoint_foreign_plugins: false,
    rbac_per_provider: false,
    analyzer_allows_host_replace: false,
    generated_name_separator: "-",
    routing: routing::ROUTING_1_27,
    switches_on: &[Switch::GrpcStats, Switch::AlpnFilter],
};

const ISTIO_1_28: Dialect = Dialect {
    name: "istio-1.28",
    proxy_version: "1.28.10",
    linked: Linked::Istio128,
    crds: Crds::Istio128,
    security: SECURITY_1_28,
    waypoint_dynamic_dns: true,
    waypoint_joins_routes: true,
    waypoint_inspects_for_tls_ports: true,
    generated_name_separator: "~",
    routing: routing::ROUTING_1_28,
    ..ISTIO_1_27
};

const ISTIO_1_29: Dialect = Dialect {
    name: "istio-1.29",
    proxy_version: "1.29.6",
    linked: Linked::Istio129,
    crds: Crds::Istio129,
    waypoint_context: true,
    boolean_fail_open_for_old_proxies: false,
    waypoint_sni_forward_proxy: true,
    waypoint_double_tunnel: true,
    analyzer_allows_host_replace: true,
    ..ISTIO_1_28
};

const ISTIO_1_30: Dialect = Dialect {
    name: "istio-1.30",
    proxy_version: "1.30.3",
    linked: Linked::Istio130,
    crds: Crds::Istio130,
    security: SECURITY_1_30,
    traffic_extensions: true,
    dynamic_dns: true,
    waypoint_client_identity: true,
    waypoint_foreign_plugins: true,
    waypoint_foreign_telemetry: true,
    waypoint_retries_by_default: true,
    destinations_prefer_kubernetes: true,
    rbac_per_provider: true,
    routing: routing::ROUTING_1_30,
    ..ISTIO_1_29
};

/// From the release candidate 1.31.0-rc.0.
const ISTIO_1_31: Dialect = Dialect {
    name: "istio-1.31",
    proxy_version: "1.31.0",
    linked: Linked::Istio131,
    crds: Crds::Istio131,
    list_replacing_merge: true,
    excluded_egress_hosts: true,
    dynamic_dns_egress: true,
    routing: routing::ROUTING_1_31,
    ..ISTIO_1_30
};

#[rustfmt::skip]
const HIGRESS_2_2: Dialect = Dialect {
    name: "higress-2.2",
    root_namespace: HIGRESS_NAMESPACE,
    proxy_version: "1.27.0",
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
    unverified_rules: &["B5", "B10", "B12", "B17", "L2", "L3", "P10"],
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
    switched_built_ins: true,
    fail_open_default_config: true,
    routing: routing::ROUTING_HIGRESS,
    boolean_fail_open: true,
    switches_on: &[Switch::ScopedRoutes],
    ..ISTIO_1_27
};

const PROPOSAL: Dialect = Dialect { name: "proposal", mixing: Mixing::Proposed, ..HIGRESS_2_2 };

pub static DIALECTS: [Dialect; 7] = [HIGRESS_2_2, PROPOSAL, ISTIO_1_27, ISTIO_1_28, ISTIO_1_29, ISTIO_1_30, ISTIO_1_31];

/// B19, up to the protocol filters.
#[rustfmt::skip]
pub const TCP: Skeleton = Skeleton { rule: "B19", entries: &[
    MetadataExchange, Custom, Slot(Authn), Slot(Authz), Policy, Slot(Phase::Stats), Slot(Unspecified), Entry::Stats,
] };

/// B18, up to the connection manager.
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

macro_rules! switches {
    ($($switch:ident $name:literal $default:literal,)*) => {
        /// A control-plane setting that changes the chain.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Switch {
            $($switch,)*
        }

        /// Each switch, its name, and whether it is on in every dialect unless set.
        const SWITCHES: &[(Switch, &str, bool)] = &[$((Switch::$switch, $name, $default),)*];
    };
}

switches! {
    SelectorBasedGatewayPolicy "ENABLE_SELECTOR_BASED_K8S_GATEWAY_POLICY" true,
    MetadataExchange "PILOT_ENABLE_METADATA_EXCHANGE" true,
    MultipleCustomProviders "PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS" false,
    InferenceExtension "ENABLE_GATEWAY_API_INFERENCE_EXTENSION" false,
    GrpcStats "ENABLE_GRPC_STATS_FILTER" false,
    AlpnFilter "PILOT_ENABLE_ALPN_FILTER" false,
    PersistentSession "PILOT_ENABLE_PERSISTENT_SESSION_FILTER" false,
    MongoFilter "PILOT_ENABLE_MONGO_FILTER" true,
    MysqlFilter "PILOT_ENABLE_MYSQL_FILTER" false,
    RedisFilter "PILOT_ENABLE_REDIS_FILTER" false,
    AlphaGatewayApi "PILOT_ENABLE_ALPHA_GATEWAY_API" false,
    StrictGatewayMerging "PILOT_ENABLE_STRICT_GATEWAY_MERGING" true,
    ScopeGatewayToNamespace "PILOT_SCOPE_GATEWAY_TO_NAMESPACE" false,
    OnDemandRoutes "global.onDemandRDS" false,
    ScopedRoutes "global.enableSRDS" false,
    ProxyProtocol "global.enableProxyProtocol" false,
    KubernetesSource "configSource.kubernetes" true,
}

impl Switch {
    pub fn name(self) -> &'static str {
        SWITCHES[self as usize].1
    }
}

impl FromStr for Switch {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || SWITCHES.iter().map(|(_, name, _)| *name);
        let found = SWITCHES.iter().find(|(_, known, _)| *known == name).map(|(switch, ..)| *switch);
        found.ok_or_else(|| match suggestion(name, names()) {
            hint if hint.is_empty() => format!("`{name}` is not a switch. The switches are {}", join(names(), ", ")),
            hint => format!("`{name}` is not a switch{hint}"),
        })
    }
}

/// Reads the ways in which people write a flag's value.
pub fn parse_flag(value: &str) -> Result<bool, String> {
    match value.to_ascii_lowercase().as_str() {
        "on" | "true" | "yes" | "1" => Ok(true),
        "off" | "false" | "no" | "0" => Ok(false),
        _ => Err(format!("`{value}` is neither on nor off")),
    }
}

/// A dialect and how it is set up.
#[derive(Clone, Debug)]
pub struct ControlPlane {
    pub dialect: &'static Dialect,
    pub mixed_sort: bool,
    pub switches: BTreeMap<Switch, bool>,
}

impl ControlPlane {
    pub fn new(dialect: &'static Dialect) -> Self {
        Self { dialect, mixed_sort: true, switches: BTreeMap::new() }
    }

    pub fn mixing(&self) -> Mixing {
        match self.dialect.mixing {
            Mixing::Proposed if !self.mixed_sort => Mixing::None,
            mixing => mixing,
        }
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        let everywhere = || SWITCHES.iter().any(|(known, _, on)| *known == switch && *on);
        self.switches
            .get(&switch)
            .copied()
            .unwrap_or_else(|| self.dialect.switches_on.contains(&switch) || everywhere())
    }

    pub fn has_scoped_routes(&self) -> bool {
        self.dialect.scoped_routes && self.is_on(Switch::ScopedRoutes)
    }
}

impl fmt::Display for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flag = if self.mixing() == self.dialect.mixing { "" } else { " with mixed sorting off" };
        write!(f, "{}{flag}", self.dialect.name)
    }
}
