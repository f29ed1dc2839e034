//! The planner: a pure function from resources, a control plane and a proxy to that proxy's xDS resources.

mod builtin;
mod chain;
mod clusters;
mod extensions;
mod ledger;
mod matching;
mod metrics;
mod patch;
mod roles;
mod routes;
mod security;
mod selection;
mod slots;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

pub use builtin::KNOWN_NAMES;
use chainproof_source::error::{Cause, Error, Result};
use chainproof_source::limits;
use ledger::Tracked;
pub use ledger::{Account, Clause, Miss};
pub use selection::{Ages, attaches};

use crate::config::{Config, Connection, Role};
use crate::finding::Finding;
use crate::manifest::{ApplyTo, Labels, Mesh, Plugin};
use crate::names::GATEWAY_NAME_LABEL;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Proxy {
    pub role: Role,
    pub namespace: String,
    pub labels: Labels,
    pub metadata: Labels,
    pub version: String,
}

impl Proxy {
    /// As Istio's agent forms it. The address is from TEST-NET-1.
    pub fn node_id(&self) -> String {
        let kind = match self.role {
            Role::Gateway => "router",
            Role::Waypoint => "waypoint",
            Role::SidecarInbound | Role::SidecarOutbound => "sidecar",
        };
        format!("{kind}~192.0.2.254~chainproof.{0}~{0}.svc.cluster.local", self.namespace)
    }

    pub fn cluster(&self) -> String {
        format!("{}.{}", self.labels.get("app").map_or("istio-proxy", String::as_str), self.namespace)
    }

    fn gateway_name(&self) -> Option<&str> {
        self.labels.get(GATEWAY_NAME_LABEL).map(String::as_str)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", self.role, self.namespace)?;
        if !self.labels.is_empty() {
            write!(
                f,
                " with {}",
                chainproof_text::join(self.labels.iter().map(|(key, value)| format!("{key}={value}")), ", ")
            )?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The connections that will be made. A port or a host that nothing declares is filled in for them.
    pub connections: &'a [Connection],
    pub reach: Reach,
    pub ages: Ages,
}

/// How much of the mesh a proxy is configured to reach.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Whole,
    /// Its own namespace, what its patches name and a few more, so that planning every proxy takes linear time.
    Sample,
}

pub struct Plan {
    pub config: Config,
    /// What became of each patch of the EnvoyFilters that attach to the proxy, in patch order.
    pub accounts: Vec<Account>,
    pub findings: Vec<Finding>,
    /// The gaps in the input that were filled.
    pub filled: Vec<String>,
    /// Whether sampling left out Gateways that a patch might have matched.
    pub is_partial: bool,
}

struct Planner<'a> {
    mesh: &'a Mesh,
    proxy: &'a Proxy,
    options: Options<'a>,
    /// Those that pass S7, in patch order.
    patches: Vec<&'a Tracked>,
    /// The plugins that some chain has, by filter name.
    plugins: RefCell<BTreeMap<String, Arc<Plugin>>>,
    /// The clusters that some route leads to.
    destinations: RefCell<BTreeSet<clusters::Target>>,
    routes: RefCell<Vec<serde_json::Value>>,
    findings: RefCell<Vec<Finding>>,
    filled: RefCell<Vec<String>>,
    is_partial: Cell<bool>,
}

pub fn plan(mesh: &Mesh, proxy: &Proxy, options: Options) -> Result<Plan> {
    let tracked = selection::patches(mesh, proxy, options.ages);
    let planner = Planner {
        mesh,
        proxy,
        options,
        patches: tracked.iter().filter(|patch| patch.passes(selection::admits(patch, proxy))).collect(),
        plugins: RefCell::default(),
        destinations: RefCell::default(),
        routes: RefCell::default(),
        findings: RefCell::default(),
        filled: RefCell::default(),
        is_partial: Cell::new(false),
    };
    let (listeners, clusters) = roles::build(&planner);
    let mut config = Config { listeners, clusters, routes: planner.routes.take(), extensions: Vec::new() };
    check_length(&config)?;
    config.extensions = planner.extensions(&config);
    let (findings, filled, is_partial) = (planner.findings.take(), planner.filled.take(), planner.is_partial.get());
    Ok(Plan { config, findings, filled, is_partial, accounts: tracked.into_iter().map(Tracked::close).collect() })
}

fn check_length(config: &Config) -> Result<()> {
    let mut chains = config.listeners.iter().flat_map(|listener| &listener.chains);
    let Some(chain) = chains.find(|chain| chain.all_filters().count() > limits::FILTERS_PER_CHAIN) else {
        return Ok(());
    };
    let last = chain.all_filters().filter(|(_, filter)| filter.origin.source.is_users()).last();
    let Some(meta) = last.and_then(|(_, filter)| filter.origin.source.resource()) else { return Ok(()) };
    let limit = format!("{} filters", limits::FILTERS_PER_CHAIN);
    Err(Error::input(meta.locate(""), Cause::Limit { what: "the chain that this resource joins".into(), limit }))
}

impl<'a> Planner<'a> {
    fn patches_to(&self, apply_to: ApplyTo) -> impl Iterator<Item = &'a Tracked> + Clone {
        self.patches.iter().copied().filter(move |patch| patch.apply_to == apply_to)
    }

    fn fill(&self, what: String) {
        let mut filled = self.filled.borrow_mut();
        if !filled.contains(&what) {
            filled.push(what);
        }
    }

    fn is_on(&self, switch: crate::dialect::Switch) -> bool {
        self.mesh.control_plane.is_on(switch)
    }

    fn dialect(&self) -> &'static crate::dialect::Dialect {
        self.mesh.control_plane.dialect
    }
}
