//! Who sends to whom, for the rules about what two resources do to each other.
//!
//! Each part is worked out when a rule first asks for it, so a rule should first look for the resources that it is about.

mod admission;
mod routes;
mod tls;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

pub(super) use admission::{Admission, Caller, conditions, waypoint_policies};
use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_network::{Dataplane, Network, Place, Pod};
use chainproof_resources::{Labels, Service, ServicePort, selects};
use itertools::Itertools;
pub(super) use routes::{Carried, Route};
pub(super) use tls::{StatedTls, TlsCall};

/// How many sidecars are tried against each service, so that a large mesh takes linear time.
const MOST_CLIENTS: usize = 40;

pub(super) struct Traffic<'a> {
    pub mesh: &'a Mesh,
    inventory: &'a Inventory,
    network: OnceCell<Network<'a>>,
    /// By the host that they lead to.
    routes: OnceCell<HashMap<&'a str, Vec<Route<'a>>>>,
    stated_tls: OnceCell<Vec<StatedTls<'a>>>,
    sidecar_sample: OnceCell<Vec<Arc<Pod>>>,
}

/// A pod, with its own port.
pub(super) struct Server {
    pub pod: Arc<Pod>,
    pub port: u16,
}

impl<'a> Traffic<'a> {
    pub fn new(mesh: &'a Mesh, inventory: &'a Inventory) -> Self {
        Self {
            mesh,
            inventory,
            network: OnceCell::new(),
            routes: OnceCell::new(),
            stated_tls: OnceCell::new(),
            sidecar_sample: OnceCell::new(),
        }
    }

    pub fn network(&self) -> &Network<'a> {
        self.network.get_or_init(|| Network::with_inventory(self.mesh, self.inventory))
    }

    /// The routes of gateways and of sidecars that lead to a service.
    pub fn routes_to(&self, service: &Service) -> &[Route<'a>] {
        let by_host = self.routes.get_or_init(|| routes::by_host(self.network()));
        by_host.get(service.host.as_str()).map_or(&[], Vec::as_slice)
    }

    /// Each `tls` of a DestinationRule, for each port and subset of each service that it holds for.
    pub fn stated_tls(&self) -> &[StatedTls<'a>] {
        self.stated_tls.get_or_init(|| tls::stated(self.mesh))
    }

    /// The pods behind a service's port that have a subset's labels.
    pub fn servers(&self, service: &Service, port: &ServicePort, subset: &Labels) -> Vec<Server> {
        let backends = self.network().backends(service, port).into_iter();
        let servers = backends.filter_map(|backend| match &backend.place {
            Place::Pod(pod) => Some(Server { pod: pod.clone(), port: backend.port() }),
            _ => None,
        });
        servers.filter(|server| selects(subset, &server.pod.labels)).collect()
    }

    /// The pods that a route leads to.
    pub fn servers_of(&self, route: &Route, service: &Service) -> Vec<Server> {
        let namespace = route.gateway.as_ref().map_or(&service.namespace, |gateway| &gateway.namespace);
        let rule = self.mesh.registry.destination_rules.find(service, namespace, None);
        let subset = rule.and_then(|rule| rule.subsets.iter().find(|subset| subset.name == route.to.subset));
        let whole = Labels::new();
        let labels = subset.map_or(&whole, |subset| &subset.labels);
        let ports = service.stream_ports().filter(|port| route.leads_to_port(port));
        ports.flat_map(|port| self.servers(service, port, labels)).collect()
    }

    pub fn waypoint_of(&self, service: &Arc<Service>) -> Option<Arc<Pod>> {
        self.mesh.install.is_ambient.then(|| self.network().waypoint_of(&Place::Service(service.clone())))?
    }

    /// The services that use a waypoint, each with it.
    pub fn behind_waypoints(&self) -> Vec<(&'a Service, Arc<Pod>)> {
        let with_waypoint = |service: &'a Arc<Service>| Some((&**service, self.waypoint_of(service)?));
        self.mesh.store.services.iter().filter_map(with_waypoint).collect()
    }

    /// Some pods with a sidecar that could call these servers: two of each namespace, since one may be the server.
    pub fn sidecar_clients(&self, servers: &[Server]) -> impl Iterator<Item = &Pod> {
        let sample = self.sidecar_sample.get_or_init(|| {
            let namespaces = self.sidecars().chunk_by(|&pod| &pod.namespace);
            namespaces.into_iter().flat_map(|(_, pods)| pods.take(2)).take(MOST_CLIENTS).cloned().collect()
        });
        sample.iter().map(|pod| &**pod).filter(move |pod| servers.iter().all(|server| server.pod.id != pod.id))
    }

    /// The pods with a sidecar that the input has.
    pub fn sidecars(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let has_sidecar = |pod: &&Arc<Pod>| matches!(pod.dataplane, Dataplane::Sidecar { .. }) && !pod.is_assumed();
        self.network().pods().filter(has_sidecar)
    }
}
