//! Turns a config into one that a stock Envoy can run on loopback, and that leaves a trace. It never reorders.

pub mod calls;
mod check;
mod credentials;
mod filters;
mod fingerprint;
mod fork_fields;
mod guards;
mod listeners;
mod marks;
mod modules;
mod native;
mod reach;
mod routes;
mod scope;
pub mod splits;
mod standalone;
mod strip;
mod substitutes;
mod tracers;
mod unrouted;
mod user_code;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::Arc;

use chainproof_planner::config::{Config, Dial};
use chainproof_source::Location;
use chainproof_text::sorted_groups;
use chainproof_xds::proto::{self, any, items, text};
pub use check::{Accepted, CHECK_MARK, Caveat, ROUTES_LISTENER, check};
pub use credentials::{TOKEN_KEY_ID, TOKEN_SECRET, trust_domain};
pub use fork_fields::for_stock_envoy;
pub use marks::{Legend, Marked, RbacAction, headers, protocol};
pub use modules::{Adapted, Change, Module};
pub use native::{NATIVE_TRACERS, NativeTracer};
use serde::Serialize;
use serde_json::{Value, json};
pub use standalone::static_bootstrap;
pub use strip::strip;
pub use substitutes::module_source;
pub use tracers::{Behaviour, WASM_TRACER, bootstrap_extensions};
pub use user_code::{UserCode, tag_in, without_tags};

/// Everything that the harness adds has a name that starts with this.
const OWN: &str = "chainproof.";
const GRPC_CLUSTER: &str = "chainproof.grpc";
const HTTP_OPTIONS_TYPE: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
/// A real proxy has these from its bootstrap, and patches may name them.
const BOOTSTRAP_CLUSTERS: [&str; 4] = ["agent", "prometheus_stats", "sds-grpc", "xds-grpc"];

/// What the Envoy at hand, and the harness around it, have to offer.
pub struct Rig<'a> {
    /// The config types that Envoy has. `None` when it is not known yet, and a stock build is assumed.
    pub types: Option<&'a HashSet<String>>,
    pub native_tracer: Option<&'static NativeTracer>,
    /// The Wasm tracer, as a DataSource.
    pub wasm_tracer: Value,
    /// The Envoy address of the loopback upstream.
    pub upstream: Value,
    /// The Envoy address of the loopback gRPC services.
    pub services: Option<Value>,
    pub entry: Entry,
    /// Why users' Lua and Wasm get stand-ins, if they do.
    pub code_ban: Option<String>,
    /// The encoder that will get the resources, if they are for one alone.
    pub encoder: Option<&'a chainproof_envoy::ads::Encoder>,
}

pub enum Entry {
    /// For the harness's client, on a shared Envoy. Names get the suffix, so that no run meets an earlier one's state.
    Pooled { suffix: String },
    /// For any client: one chain at one address, with marks that a person can read.
    Direct(SocketAddr),
}

/// What the user asks for. Filters go by their full names.
#[derive(Clone, Default)]
pub struct Setup {
    pub stand_ins: BTreeMap<String, Behaviour>,
    /// Wasm modules that are at hand.
    pub modules: BTreeMap<String, Arc<Module>>,
    /// The services whose answers to plugins' calls are scripted, each with the line that names it.
    pub called: BTreeMap<String, Location>,
    pub withheld: BTreeSet<String>,
    /// A real proxy has taken this config, so no other Envoy needs to validate it.
    pub is_running_already: bool,
    /// The mesh's, for a config that does not show it.
    pub trust_domain: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StandIn {
    pub name: String,
    pub runs_as: &'static str,
    pub reason: String,
}

/// The filters that could make Envoy log about Lua or Wasm.
#[derive(Default)]
pub struct RealCode {
    pub scripts: Vec<String>,
    pub modules: Vec<String>,
    pub trapping_tracers: Vec<String>,
}

impl RealCode {
    /// Whether none of the users' code runs.
    pub fn is_empty(&self) -> bool {
        self.scripts.is_empty() && self.modules.is_empty()
    }
}

#[derive(Default)]
pub struct Instrumented {
    pub listeners: Vec<Value>,
    /// For each of `listeners` that is dialled, which come first: its index in the config, and the stamp that its replies carry.
    pub stamps: Vec<(usize, String)>,
    pub routes: Vec<Value>,
    pub clusters: Vec<Value>,
    pub extensions: Vec<Value>,
    /// The ECDS names that a listener waits for, and that are not served.
    pub awaited: BTreeSet<String>,
    pub stand_ins: Vec<StandIn>,
    pub adapted: Vec<Adapted>,
    /// The listener and the index of each chain that no connection can reach, and that is served without filters.
    pub hollow_chains: HashSet<(usize, usize)>,
    pub code: RealCode,
}

struct Instrumenter<'a> {
    config: &'a Config,
    rig: &'a Rig<'a>,
    setup: &'a Setup,
    legend: &'a mut Legend,
    /// How each HTTP filter ended up, for its per-route config.
    fates: HashMap<String, filters::Fate>,
    out: Instrumented,
}

/// Only the dialled listeners are served.
pub fn instrument(config: &Config, dials: &[Dial], rig: &Rig, setup: &Setup, legend: &mut Legend) -> Instrumented {
    let mut instrumenter =
        Instrumenter { config, rig, setup, legend, fates: HashMap::new(), out: Instrumented::default() };
    for (index, dials) in sorted_groups(dials.iter().map(|dial| (dial.listener, dial))) {
        instrumenter.listener(index, &dials);
    }
    let mut out = instrumenter.out;
    out.clusters = config.clusters.iter().map(|cluster| served_cluster(cluster, &rig.upstream)).collect();
    for cluster in config.clusters.iter().filter(|_| !dials.is_empty()) {
        out.leave_out_upstream_filters(&cluster["typed_extension_protocol_options"][HTTP_OPTIONS_TYPE], "http_filters");
    }
    if matches!(rig.entry, Entry::Pooled { .. }) && !(setup.called.is_empty() && setup.modules.is_empty()) {
        calls::label(&mut out.clusters, setup.called.keys(), rig);
    }
    let is_planned = |name: &&str| config.clusters.iter().any(|cluster| cluster["name"] == *name);
    let unplanned =
        BOOTSTRAP_CLUSTERS.into_iter().filter(|name| matches!(rig.entry, Entry::Pooled { .. }) && !is_planned(name));
    for name in unplanned.chain([protocol::SERVICES_CLUSTER]) {
        out.clusters.push(rig.shared(("cluster", name), || loopback_cluster(name, &rig.upstream)));
    }
    if let Some(address) = &rig.services {
        out.clusters.push(rig.shared(("cluster", GRPC_CLUSTER), || grpc_cluster(address)));
    }
    out
}

impl Instrumented {
    fn leave_out(&mut self, name: &str, reason: &str) {
        let stand_in = StandIn { name: name.to_owned(), runs_as: "no-op", reason: reason.to_owned() };
        if !self.stand_ins.contains(&stand_in) {
            self.stand_ins.push(stand_in);
        }
    }

    /// `holder` is a router's config, or a cluster's HTTP options.
    fn leave_out_upstream_filters(&mut self, holder: &Value, field: &str) {
        let is_codec = |filter: &&Value| proto::config_type(&filter["typed_config"]).ends_with(".UpstreamCodec");
        for filter in items(&holder[field]).iter().filter(|filter| !is_codec(filter)) {
            self.leave_out(text(&filter["name"]), "upstream HTTP filters are not run");
        }
    }

    /// In the order of [`chainproof_envoy::ads::Kind::ALL`].
    pub fn lists(&self) -> [&[Value]; 4] {
        [&self.clusters, &self.listeners, &self.routes, &self.extensions]
    }
}

impl Rig<'_> {
    fn suffixed(&self, name: &str) -> String {
        match &self.entry {
            Entry::Pooled { suffix } => format!("{name}{suffix}"),
            Entry::Direct(_) => name.to_owned(),
        }
    }

    /// A cluster, or a part of a listener, that follows from its name alone. What comes back may be only a reference to it.
    fn shared(&self, name: impl std::hash::Hash, build: impl FnOnce() -> Value) -> Value {
        match self.encoder {
            Some(encoder) => encoder.share(name, build),
            None => build(),
        }
    }

    fn has(&self, message: &str) -> bool {
        self.types.map_or_else(|| chainproof_xds::proto::descriptor(message).is_some(), |types| types.contains(message))
    }
}

pub fn socket_address(address: SocketAddr) -> Value {
    json!({"socket_address": {"address": address.ip().to_string(), "port_value": address.port()}})
}

fn ads_source() -> Value {
    json!({"ads": {}, "initial_fetch_timeout": "0s", "resource_api_version": "V3"})
}

/// A cluster leads to the upstream, unless it is one that leads nowhere, such as Istio's black hole.
fn served_cluster(planned: &Value, upstream: &Value) -> Value {
    let name = text(&planned["name"]);
    let is_empty = planned["type"] == "STATIC" && planned["load_assignment"].get("endpoints").is_none();
    if is_empty { json!({"name": name, "connect_timeout": "5s"}) } else { loopback_cluster(name, upstream) }
}

fn loopback_cluster(name: &str, address: &Value) -> Value {
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address}}]}]);
    json!({"name": name, "connect_timeout": "5s", "load_assignment": {"cluster_name": name, "endpoints": endpoints}})
}

fn grpc_cluster(address: &Value) -> Value {
    let options = any(HTTP_OPTIONS_TYPE, json!({"explicit_http_config": {"http2_protocol_options": {}}}));
    let mut cluster = loopback_cluster(GRPC_CLUSTER, address);
    cluster["typed_extension_protocol_options"] = json!({HTTP_OPTIONS_TYPE: options});
    cluster
}
