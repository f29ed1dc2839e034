//! How much of a sidecar's outbound side must be planned to see what the edits do to it.
//!
//! Every sidecar has listeners, routes and clusters for every service, so planning all of them is quadratic.

use std::collections::{BTreeSet, HashMap};

use chainproof_mesh::Mesh;
use chainproof_planner::config::Config;
use chainproof_resources::{Kind, Meta};
use chainproof_xds::proto::{items, text};

use super::edits::{Edit, Edits};
use super::scope::{holds_mesh_settings, is_workload_template};

#[derive(Clone, Default)]
pub(super) struct Extent {
    /// The services that an edit is about.
    pub hosts: BTreeSet<String>,
    /// Whether an edit treats all services of a kind alike, as a patch does. One of each kind then shows any change.
    pub is_uniform: bool,
    /// Whether an edit can do anything to any service.
    pub is_whole: bool,
}

impl Extent {
    /// One for each edit.
    pub fn of_edits(edits: &Edits, old: &Mesh, new: &Mesh) -> Vec<Self> {
        let mut routed_to: HashMap<&str, Vec<&String>> = HashMap::new();
        for routes in [old, new].into_iter().flat_map(|mesh| &mesh.store.mesh_routes) {
            for destination in routes.destinations() {
                routed_to.entry(&destination.host).or_default().extend(&routes.hosts);
            }
        }
        let of_edit = |edit: &Edit| {
            let mut extent = Self { hosts: edit.served_hosts.clone(), ..Self::default() };
            if let Some(meta) = &edit.old {
                extent.add(&Self::of_resource(meta, old));
            }
            if let Some(meta) = &edit.new {
                extent.add(&Self::of_resource(meta, new));
            }
            // A route takes its port and its hash policy from where it leads.
            let callers: Vec<_> =
                extent.hosts.iter().filter_map(|host| routed_to.get(host.as_str())).flatten().collect();
            extent.hosts.extend(callers.into_iter().map(|&host| host.clone()));
            // A version that is refused leaves an earlier one in force.
            extent.is_whole |= edit.scopes.len() > 2 || extent.hosts.iter().any(|host| host.contains('*'));
            extent
        };
        edits.all.iter().map(of_edit).collect()
    }

    fn of_resource(meta: &Meta, mesh: &Mesh) -> Self {
        let spec = meta.manifest.spec();
        let qualified = |host: &serde_json::Value| meta.qualified_host(text(host));
        let neighbours = || mesh.store.services_by_namespace.get(&meta.namespace).iter();
        let uniform = Self { is_uniform: true, ..Self::default() };
        let hosts: BTreeSet<_> = match meta.kind {
            Kind::EnvoyFilter | Kind::WasmPlugin | Kind::TrafficExtension | Kind::Telemetry => return uniform,
            _ if is_workload_template(spec) && !meta.manifest.is_control_plane() => return uniform,
            Kind::ConfigMap if !holds_mesh_settings(meta, mesh) => return uniform,
            // `Edit::served_hosts` has the services of these.
            Kind::WorkloadEntry | Kind::WorkloadGroup | Kind::EndpointSlice | Kind::Endpoints => {
                return Self::default();
            }
            Kind::Service => {
                let own = meta.qualified_host(&meta.name);
                [own].into_iter().chain(spec["externalName"].as_str().map(str::to_owned)).collect()
            }
            Kind::ServiceEntry => {
                items(&spec["hosts"]).iter().flat_map(|host| [text(host).to_owned(), qualified(host)]).collect()
            }
            Kind::VirtualService => items(&spec["hosts"]).iter().map(qualified).collect(),
            Kind::DestinationRule => [qualified(&spec["host"])].into(),
            Kind::BackendTlsPolicy => {
                let is_target = |name: &str| items(&spec["targetRefs"]).iter().any(|target| target["name"] == name);
                neighbours().filter(|service| is_target(&service.name)).map(|service| service.host.clone()).collect()
            }
            Kind::PeerAuthentication if meta.namespace != mesh.root_namespace => {
                return Self { hosts: neighbours().map(|service| service.host.clone()).collect(), ..Self::default() };
            }
            _ => BTreeSet::new(),
        };
        Self { is_whole: hosts.is_empty(), hosts, is_uniform: false }
    }

    pub fn add(&mut self, other: &Self) {
        self.hosts.extend(other.hosts.iter().cloned());
        self.is_uniform |= other.is_uniform;
        self.is_whole |= other.is_whole;
    }
}

/// The hosts that one config has a cluster or a virtual host for, and the other does not.
pub(super) fn one_sided_hosts(old: &Config, new: &Config) -> BTreeSet<String> {
    let [old, new] = [old, new].map(|config| {
        let hosts = config.routes.iter().flat_map(|routes| items(&routes["virtual_hosts"]));
        config.clusters.iter().chain(hosts).map(|object| text(&object["name"])).collect::<BTreeSet<_>>()
    });
    old.symmetric_difference(&new).copied().filter_map(host_in_name).map(str::to_owned).collect()
}

/// A cluster is named as `outbound|<port>|<subset>|<host>`, and a virtual host as `<host>:<port>`.
pub(super) fn host_in_name(name: &str) -> Option<&str> {
    match name.rsplit_once('|') {
        Some((_, host)) => Some(host),
        None => name.rsplit_once(':').map(|(host, _port)| host),
    }
}
