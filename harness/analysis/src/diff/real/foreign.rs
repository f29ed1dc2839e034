//! Takes out what a real proxy has only for services that the files lack.
//!
//! Anything else that only the real proxy has is drift: a host that leads to a known service, or to none.

use std::collections::{BTreeSet, HashMap, HashSet};

use chainproof_mesh::{Mesh, Role};
use chainproof_planner::config::{Chain, Config, Listener};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::served::Limit;
use super::services;

pub(super) fn remove(mesh: &Mesh, role: Role, plan: &mut Config, real: &mut Config) -> Option<Limit> {
    let known = Known(mesh);
    let foreign_host =
        |cluster: &Value| services::host_in(text(&cluster["name"])).filter(|host| !known.has(host)).map(str::to_owned);
    let hosts: BTreeSet<_> = real.clusters.iter().filter_map(foreign_host).collect();
    // A sidecar listens for each service, wherever the routes for that lead.
    let mut listened = Listened::default();
    if role.is_sidecar() {
        let foreign = real.clusters.iter().filter(|cluster| foreign_host(cluster).is_some());
        let ports = foreign.filter_map(|cluster| text(&cluster["name"]).split('|').nth(1)?.parse::<u16>().ok());
        listened.ports = ports.filter(|port| mesh.store.services_by_port.get(port).is_empty()).collect();
        listened.hosts.clone_from(&hosts);
    }
    // Those that the plan has are assumed.
    for config in [&mut *plan, &mut *real] {
        config.clusters.retain(|cluster| foreign_host(cluster).is_none());
    }
    let foreign_routes = known.remove_routes(plan, real, &listened);
    let planned: HashMap<_, _> = plan.listeners.iter().map(|listener| (listener.name(), listener)).collect();
    real.listeners.retain_mut(|listener| {
        let planned = planned.get(listener.name()).copied();
        let is_on_foreign_port = listener.port().is_some_and(|port| listened.ports.contains(&port));
        (planned.is_some() || !is_on_foreign_port) && known.trim(listener, planned, &foreign_routes)
    });
    (!hosts.is_empty()).then(|| Limit::Foreign(hosts.into_iter().collect()))
}

/// The hosts and ports that a sidecar listens for, and that no service of the files has.
#[derive(Default)]
struct Listened {
    hosts: BTreeSet<String>,
    ports: HashSet<u16>,
}

impl Listened {
    /// Of a route configuration or a virtual host, which is `<port>` or `<host>:<port>`.
    fn has_name(&self, name: &str) -> bool {
        match name.rsplit_once(':') {
            Some((host, _port)) => self.hosts.contains(host),
            None => name.parse::<u16>().is_ok_and(|port| self.ports.contains(&port)),
        }
    }
}

#[derive(Clone, Copy)]
struct Known<'a>(&'a Mesh);

impl Known<'_> {
    fn has(self, host: &str) -> bool {
        !self.0.store.services_by_host.get(host).is_empty()
    }

    /// Whether there are some, and the files have none of them.
    fn lacks_all<'h>(self, hosts: impl IntoIterator<Item = &'h str>) -> bool {
        let mut hosts = hosts.into_iter().peekable();
        hosts.peek().is_some() && hosts.all(|host| !self.has(host))
    }

    /// Gives the names of the route configurations that go as a whole.
    fn remove_routes(self, plan: &Config, real: &mut Config, listened: &Listened) -> HashSet<String> {
        let planned: HashMap<_, _> = plan.routes.iter().map(|routes| (text(&routes["name"]), routes)).collect();
        let mut removed = HashSet::new();
        real.routes.retain_mut(|routes| {
            let name = text(&routes["name"]).to_owned();
            let planned = planned.get(name.as_str());
            if planned.is_none() && (listened.has_name(&name) || self.lacks_all(services::of_routes(routes))) {
                removed.insert(name);
                return false;
            }
            let planned_hosts = planned.into_iter().flat_map(|routes| items(&routes["virtual_hosts"]));
            let planned_hosts: HashMap<_, _> = planned_hosts.map(|host| (text(&host["name"]), host)).collect();
            let Some(Value::Array(hosts)) = routes.get_mut("virtual_hosts") else { return true };
            hosts.retain_mut(|host| {
                let is_listened = listened.has_name(text(&host["name"]));
                let Some(planned) = planned_hosts.get(text(&host["name"])).copied() else {
                    return !is_listened && !self.lacks_all(services::of_virtual_host(host));
                };
                // The files have its routes, and its Service gives it more names.
                if is_listened {
                    host["domains"] = planned["domains"].clone();
                }
                true
            });
            true
        });
        removed
    }

    /// Takes the foreign chains out of a listener. False if it is there only for those.
    fn trim(self, listener: &mut Listener, planned: Option<&Listener>, foreign_routes: &HashSet<String>) -> bool {
        let identity = |chain: &Chain| (chain.label(), services::of_chain(chain).next().map(str::to_owned));
        let planned_chains = planned.into_iter().flat_map(|planned| &planned.chains);
        let planned_labels: HashSet<_> = planned_chains.map(identity).collect();
        let before = listener.chains.len();
        listener.chains.retain(|chain| {
            let is_foreign =
                foreign_routes.contains(services::routes_name(chain)) || self.lacks_all(services::of_chain(chain));
            !is_foreign || planned_labels.contains(&identity(chain))
        });
        if let Some(matcher) = listener.body.get_mut("filter_chain_matcher") {
            self.trim_matcher(matcher);
        }
        // What is left of such a listener passes traffic through, or drops it.
        let is_for_service =
            |chain: &Chain| !services::routes_name(chain).is_empty() || services::of_chain(chain).next().is_some();
        planned.is_some() || listener.chains.len() == before || listener.chains.iter().any(is_for_service)
    }

    /// A waypoint picks a service's chains by its address or its host.
    fn trim_matcher(self, matcher: &mut Value) {
        match matcher {
            Value::Array(entries) => entries.retain(|entry| !self.lacks_all(services::named_in(entry))),
            Value::Object(fields) => {
                if let Some(Value::Object(entries)) = fields.get_mut("map") {
                    entries.retain(|_, entry| !self.lacks_all(services::named_in(entry)));
                }
                fields.values_mut().for_each(|field| self.trim_matcher(field));
            }
            _ => {}
        }
    }
}
