//! The Gateway API, translated into Istio's Gateways and VirtualServices (G1 to G10).

mod attachment;
mod backend_tls;
mod backends;
mod cluster;
mod filters;
mod flaw;
mod grants;
mod listeners;
mod routes;
mod rules;
mod service;
mod spec;
mod tls;
mod written;

pub use backend_tls::destination_rules;
use cluster::Cluster;
pub use service::deployed_services;
pub use written::Written;

use crate::Mesh;
use crate::routing::Translated;

pub fn translate(mesh: &Mesh, written: &Written) -> Translated {
    let cluster = Cluster::new(mesh, written);
    let mut findings = Vec::new();
    let (gateways, parents) = listeners::translate(&cluster, &mut findings);
    let routes = routes::translate(&cluster, &parents, &mut findings);
    Translated { gateways, routes, findings }
}
