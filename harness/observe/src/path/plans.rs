//! The plans of the proxies that paths come to.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_network::Entrance;
use chainproof_planner::config::{Chain, Config, Connection, Listener};
use chainproof_planner::{self as planner, Assumption, Coverage, Options, Plan};
use chainproof_resources::{Action, host_matches};
use chainproof_xds::proto::{self, text};

use crate::error::Result;

/// A whole plan is as large as the mesh, so only the latest are kept.
const KEPT: usize = 16;

pub struct HopPlan {
    pub config: Arc<Config>,
    pub assumptions: Vec<Assumption>,
}

/// How much of each proxy's config its Envoy is served.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    /// So that Envoy validates all of it.
    #[default]
    Whole,
    /// Only what the connection can meet, so that the cost of a request does not grow with the mesh.
    Met,
}

pub(super) struct Plans<'a> {
    mesh: &'a Mesh,
    extent: Extent,
    /// The latest is first.
    kept: RefCell<VecDeque<(Key, Arc<HopPlan>)>>,
}

#[derive(PartialEq)]
struct Key {
    pod: String,
    part: Part,
}

#[derive(Clone, PartialEq)]
enum Part {
    /// Both sides of a sidecar are in it.
    Whole,
    Inbound,
    /// A sidecar's outbound side, for these hosts.
    Hosts(BTreeSet<String>),
    /// A gateway's chains for this server name.
    ServerName(String),
}

impl<'a> Plans<'a> {
    pub fn new(mesh: &'a Mesh, extent: Extent) -> Self {
        Self { mesh, extent, kept: RefCell::default() }
    }

    /// `host` is the one that the client asks for.
    pub fn of(&self, entrance: &Entrance, host: &str, sni: Option<&str>) -> Result<Arc<HopPlan>> {
        let part = match (entrance.proxy.role, sni) {
            _ if self.extent == Extent::Whole || self.calls_services(&entrance.proxy) => Part::Whole,
            (Role::SidecarInbound, _) => Part::Inbound,
            (Role::SidecarOutbound, _) => Part::Hosts(self.hosts_behind([host, entrance.destination.place.name()])),
            (Role::Gateway, Some(sni)) => Part::ServerName(sni.to_owned()),
            (Role::Gateway | Role::Waypoint, _) => Part::Whole,
        };
        self.part(entrance, part)
    }

    fn part(&self, entrance: &Entrance, part: Part) -> Result<Arc<HopPlan>> {
        let key = Key { pod: entrance.pod.id.clone(), part };
        let place = self.kept.borrow().iter().position(|(kept, _)| *kept == key);
        let plan = match place.and_then(|place| self.kept.borrow_mut().remove(place)) {
            Some((_, plan)) => plan,
            None => Arc::new(self.make(entrance, &key.part)?),
        };
        let mut kept = self.kept.borrow_mut();
        kept.push_front((key, plan.clone()));
        kept.truncate(KEPT);
        Ok(plan)
    }

    fn make(&self, entrance: &Entrance, part: &Part) -> Result<HopPlan> {
        let coverage = match part {
            Part::Whole => Coverage::Whole,
            Part::Inbound => Coverage::Distinct,
            Part::Hosts(hosts) => Coverage::Hosts(hosts),
            Part::ServerName(sni) => {
                let whole = self.part(entrance, Part::Whole)?;
                let config = Arc::new(for_server_name(&whole.config, sni));
                return Ok(HopPlan { config, assumptions: whole.assumptions.clone() });
            }
        };
        let Plan { mut config, assumptions, .. } = plan_for_paths(self.mesh, &entrance.proxy, coverage)?;
        if *part != Part::Whole {
            // What a part lacks may well exist.
            config.missing_clusters.clear();
        }
        Ok(HopPlan { config: Arc::new(config), assumptions })
    }

    /// The hosts themselves, and those that their routes lead to.
    fn hosts_behind(&self, hosts: [&str; 2]) -> BTreeSet<String> {
        let routes = &self.mesh.store.mesh_routes_by_host;
        let wildcards =
            hosts.iter().flat_map(|host| host.match_indices('.').map(|(dot, _)| format!("*{}", &host[dot..])));
        let patterns: Vec<_> = hosts.into_iter().chain(["*"]).map(str::to_owned).chain(wildcards).collect();
        let led_to = patterns.iter().flat_map(|pattern| routes.get(pattern)).flat_map(|routes| routes.destinations());
        let aliased = |host: &String| {
            self.mesh.store.services_by_host.get(host).iter().filter_map(|service| service.external_name())
        };
        let mut all: BTreeSet<_> = led_to.map(|to| to.host.clone()).chain(patterns.clone()).collect();
        all.extend(Vec::from_iter(all.iter().flat_map(aliased).map(str::to_owned)));
        all
    }

    /// Whether something on the proxy may send a request to a service that no route for its host names.
    fn calls_services(&self, proxy: &Proxy) -> bool {
        let mesh = self.mesh;
        let names_one = |spec: &serde_json::Value| {
            let text = spec.to_string();
            let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
            text.contains("outbound|") || words.any(|word| !mesh.store.services_by_host.get(word).is_empty())
        };
        let patches = attachment::patches(mesh, proxy, CreationOrder::AsGiven);
        let plugins = attachment::plugins(mesh, proxy, CreationOrder::AsGiven, None);
        let mut owners = patches.iter().map(|patch| &patch.owner).chain(plugins.iter().map(|plugin| &plugin.meta));
        let policies = attachment::policies(mesh, proxy, &mesh.store.authorization, None);
        let egress_proxy =
            attachment::sidecar(mesh, proxy).and_then(|own| own.outbound_policy.as_ref()?.egress_proxy.as_ref());
        owners.any(|owner| !owner.is_installed() && names_one(owner.manifest.spec()))
            || policies.iter().any(|policy| policy.spec.action == Action::Custom)
            || egress_proxy.is_some()
    }
}

/// A path has only the listeners and the routes that the input gives. It may lead to a service that the input is
/// silent on.
pub fn plan_for_paths(mesh: &Mesh, proxy: &Proxy, coverage: Coverage) -> Result<Plan> {
    let options =
        Options { coverage, connections: &[Connection::default()], keeps_listeners: true, ..Options::default() };
    Ok(planner::plan(mesh, proxy, options)?)
}

/// A gateway's config without the chains that are for other server names, and without what only those lead to.
fn for_server_name(whole: &Config, sni: &str) -> Config {
    let could_take = |chain: &&Chain| {
        let mut names = chain.criteria().server_names().peekable();
        names.peek().is_none() || names.any(|name| host_matches(&name.to_ascii_lowercase(), sni))
    };
    let narrowed = |listener: &Listener| Listener {
        body: listener.body.clone(),
        listener_filters: listener.listener_filters.clone(),
        chains: listener.chains.iter().filter(could_take).cloned().collect(),
    };
    let mut config = Config {
        listeners: whole.listeners.iter().map(narrowed).filter(|listener| !listener.chains.is_empty()).collect(),
        extensions: whole.extensions.clone(),
        fork: whole.fork,
        missing_clusters: whole.missing_clusters.clone(),
        ..Config::default()
    };
    let filters: Vec<_> = config.filters().map(|(_, filter)| filter.config()).collect();
    let asked_for: HashSet<_> = filters.iter().map(|filter| text(&filter["rds"]["route_config_name"])).collect();
    let is_scoped = filters.iter().any(|filter| filter.get("scoped_routes").is_some());
    let routes: Vec<_> =
        whole.routes.iter().filter(|routes| is_scoped || asked_for.contains(text(&routes["name"]))).collect();
    let mut named = HashSet::from([sni]);
    for holder in filters.iter().chain(&routes) {
        proto::texts_within(holder, &mut |text| _ = named.insert(text));
    }
    let is_named = |name: &serde_json::Value| named.contains(text(name));
    let clusters = whole.clusters.iter().filter(|cluster| is_named(&cluster["name"])).cloned().collect();
    let endpoints = whole.endpoints.iter().filter(|one| is_named(&one["cluster_name"])).cloned().collect();
    let empty_clusters = whole.empty_clusters.iter().filter(|name| named.contains(name.as_str())).cloned().collect();
    config.routes = routes.into_iter().cloned().collect();
    Config { clusters, endpoints, empty_clusters, ..config }
}
