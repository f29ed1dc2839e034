//! Turns a config into one that a stock Envoy can run on loopback, and that leaves a trace. It never reorders.
//!
//! [`instrument`] walks the dialled `listeners`, their `filters` and their `routes`. For each filter, `substitutes`
//! decides whether it runs as itself, made safe by `sanitize`, or gives way to one of the `tracers`. Probes and tracers
//! leave `marks`, and `reports` brings those back. `check` adds copies of everything else, for Envoy to validate.

mod behaviour;
mod bodies;
pub(crate) mod buffer_limit;
pub(crate) mod calls;
mod check;
pub(crate) mod clusters;
mod credentials;
pub(crate) mod delays;
pub(crate) mod draws;
mod fallback;
mod filters;
mod fingerprint;
pub(crate) mod fork_module;
mod golang;
mod guards;
mod hop_clusters;
mod http_version;
mod listeners;
mod marks;
mod mcp;
mod mirrors;
mod modules;
mod native;
mod output;
mod own;
mod reach;
pub(crate) mod redis;
mod reports;
mod rig;
mod routes;
mod sanitize;
mod scope;
mod setup;
pub(crate) mod splits;
mod standalone;
mod strip;
mod substitutes;
mod tracers;
mod unrouted;
mod user_code;
mod wasm_module;

use std::collections::{BTreeMap, HashMap};

pub use behaviour::Behaviour;
pub use calls::{is_service_of, names_cluster};
use chainproof_planner::config::{Config, Dial};
pub use check::Caveat;
pub(crate) use check::{Accepted, CHECK_MARK, Check, ROUTES_LISTENER, check};
pub(crate) use credentials::{TOKEN_KEY_ID, TOKEN_SECRET, trust_domain};
pub(crate) use fallback::for_stock_envoy;
pub use golang::GolangConfig;
pub(crate) use golang::{GOLANG_HOST, GOLANG_HOST_FILE};
pub(crate) use hop_clusters::ExpectedNames;
pub use marks::{Legend, Marked, RbacAction};
pub(crate) use marks::{headers, protocol};
pub use mirrors::Mirror;
pub(crate) use mirrors::percent;
pub(crate) use native::NATIVE_TRACERS;
pub use native::NativeTracer;
pub use output::{ChainPosition, DialledListener, Instrumented, RealCode, StandIn};
pub(crate) use own::OWN;
pub use own::socket_address;
pub use rig::{Entry, Rig};
pub use setup::{Extras, HopSetup, Setup};
pub use standalone::static_bootstrap;
pub(crate) use strip::strip;
pub(crate) use tracers::{WASM_TRACER, bootstrap_extensions};
pub use user_code::UserCode;
pub(crate) use user_code::{tag_in, without_tags};
pub use wasm_module::{Adapted, Change, Module};

use crate::Need;

/// The state of one pass over a config. Each of the modules above adds the methods for its own part.
struct Instrumenter<'a> {
    config: &'a Config,
    rig: &'a Rig<'a>,
    setup: &'a Setup,
    legend: &'a mut Legend,
    /// By the name that each has in the config.
    http_filters: HashMap<String, ServedFilter>,
    /// The Golang filters that run in the host, by the same names.
    hosted_golang: HashMap<String, golang::Settings>,
    out: Instrumented,
}

/// What an HTTP filter is served as. Its per-route configs have to follow suit.
#[derive(Clone)]
struct ServedFilter {
    /// Its name on Envoy.
    name: String,
    /// False for a stand-in.
    is_real: bool,
    /// The names of the probes that mark it.
    probes: Vec<String>,
}

impl Instrumenter<'_> {
    /// Whether the Envoy at hand is one of the harness's, and new enough. If it is too old, the run moves to a newer one
    /// or names what it left out.
    fn meets(&mut self, need: Need) -> bool {
        let Some(version) = self.rig.version else { return false };
        let is_met = version >= need.least();
        if !is_met {
            self.out.unmet.insert(need);
        }
        is_met
    }
}

/// Only the dialled listeners are served.
pub fn instrument(config: &Config, dials: &[Dial], rig: &Rig, setup: &Setup, legend: &mut Legend) -> Instrumented {
    let mut by_listener: BTreeMap<usize, Vec<&Dial>> = BTreeMap::new();
    for dial in dials {
        by_listener.entry(dial.listener).or_default().push(dial);
    }
    let mut instrumenter = Instrumenter {
        config,
        rig,
        setup,
        legend,
        http_filters: HashMap::new(),
        hosted_golang: HashMap::new(),
        out: Instrumented::default(),
    };
    for (index, dials) in by_listener {
        instrumenter.listener(index, &dials);
    }
    let mut out = instrumenter.out;
    out.clusters = clusters::served(config, dials, rig, setup, &out.code);
    if rig.is_pooled() && out.calls_redis() {
        out.clusters.push(redis::bridge_cluster(rig));
    }
    out.clusters.extend(legend.mirrors.keys().map(|name| mirrors::own_cluster(name, rig)));
    if !dials.is_empty() {
        for cluster in &config.clusters {
            let options = &cluster[http_version::OPTIONS][http_version::HTTP_OPTIONS_TYPE];
            out.leave_out_upstream_filters(options, "http_filters");
        }
    }
    out
}
