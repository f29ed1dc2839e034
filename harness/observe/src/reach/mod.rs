//! Who can reach what: each client against each Service port, and each public route with whether it asks for
//! credentials. Every answer rests on requests that were sent.

mod column;
mod public;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::cell::RefCell;
use std::sync::Arc;

use chainproof_envoy::Version;
use chainproof_network::{Clients, Network, Place, Pod};
use chainproof_resources::{Service, ServicePort};
pub use column::{Access, Column, State, url_of};
use futures_util::future::try_join_all;
use itertools::Itertools;
pub use public::{PublicRequest, PublicRoute, public_requests};

use crate::EnvoyPool;
use crate::error::Result;
use crate::path::{Gaps, PathOptions, Tally, Traveller};

#[derive(Default)]
pub struct Reach {
    /// By namespace and name.
    pub clients: Vec<Arc<Pod>>,
    /// By namespace, name and port.
    pub columns: Vec<Column>,
    pub public: Vec<PublicRoute>,
    /// How many requests were sent.
    pub tried: usize,
    pub gaps: Gaps,
    /// `None` if no request came to an Envoy.
    pub envoy: Option<Version>,
}

/// The ports of the Services that lead to applications.
pub fn service_ports<'m>(network: &Network<'m>) -> Vec<(&'m Service, &'m ServicePort)> {
    let services = network
        .mesh
        .store
        .services
        .iter()
        .filter(|service| service.is_kubernetes() && service.external_name().is_none());
    let ports = services
        .flat_map(|service| service.stream_ports().unique_by(|port| port.number).map(move |port| (&**service, port)));
    let is_of_proxy = |service, port| {
        network
            .backends(service, port)
            .iter()
            .any(|backend| matches!(&backend.place, Place::Pod(pod) if !pod.has_application()))
    };
    let ports = ports.filter(|(service, port)| !is_of_proxy(service, port));
    ports.sorted_by_key(|(service, port)| (&service.namespace, &service.name, port.number)).collect()
}

impl Reach {
    /// `choice` is an index into the settings' Envoys.
    pub async fn of(pool: &EnvoyPool, choice: usize, network: &Network<'_>, options: &PathOptions) -> Result<Self> {
        let clients = Clients::of(network, |plugin| options.modules.runs(plugin));
        let reach = RefCell::new(Self { clients: clients.pods.clone(), ..Self::default() });
        let waiting = RefCell::new(service_ports(network).into_iter());
        let next_port = || waiting.borrow_mut().next();
        let work = async |traveller: &Traveller<'_>, is_first: bool| {
            let mut tally = Tally::default();
            if is_first {
                let public = public::survey(traveller, &mut tally).await?;
                reach.borrow_mut().public = public;
            }
            while let Some((service, port)) = next_port() {
                let column = Column::survey(traveller, &clients, service, port, &mut tally).await?;
                reach.borrow_mut().columns.push(column);
            }
            let mut reach = reach.borrow_mut();
            reach.tried += tally.tried;
            reach.gaps.absorb(tally.gaps);
            reach.envoy = reach.envoy.or(traveller.envoy_version());
            Ok(())
        };
        let work = &work;
        let job = |number| {
            pool.travel(choice, network, options.clone(), async move |traveller| work(traveller, number == 0).await)
        };
        try_join_all((0..pool.settings.jobs).map(job)).await?;
        let mut reach = reach.into_inner();
        for client in clients.pods.iter().filter(|_| !reach.columns.is_empty()) {
            reach.gaps.add_pod(client);
        }
        reach.columns.sort_by(|a, b| (&a.service, a.port).cmp(&(&b.service, b.port)));
        Ok(reach)
    }
}
