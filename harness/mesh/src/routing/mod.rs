//! Gateways and routes, in Istio's terms whatever API they were written in.

mod delegate;
mod topology;

use chainproof_resources::finding::Finding;
use chainproof_resources::{Gateway, VirtualService};
pub(crate) use topology::OwnTopologies;

use crate::{Mesh, gateway_api, higress, ingress};

/// Another API's resources as Istio's.
#[derive(Default)]
pub(crate) struct Translated {
    pub gateways: Vec<Gateway>,
    pub routes: Vec<VirtualService>,
    pub findings: Vec<Finding>,
}

/// Translates what refers to other resources, now that all are read, and indexes the routes in order of age.
pub(crate) fn resolve(mesh: &mut Mesh) {
    for meta in &mesh.resources {
        if let Some(own) = topology::annotated(meta) {
            mesh.store.own_topologies.add(meta.namespace.clone(), own);
        }
    }
    let written = std::mem::take(&mut mesh.store.gateway_api);
    let translated = gateway_api::translate(mesh, &written);
    mesh.findings.extend(translated.findings);
    translated.gateways.into_iter().for_each(|gateway| mesh.store.add_gateway(gateway));

    let ingresses = std::mem::take(&mut mesh.store.ingresses);
    let from_ingresses = ingress::translate(mesh, ingresses);
    mesh.findings.extend(from_ingresses.findings);
    from_ingresses.gateways.into_iter().for_each(|gateway| mesh.store.add_gateway(gateway));

    let mut all = std::mem::take(&mut mesh.store.written_routes);
    all.extend(translated.routes.into_iter().chain(from_ingresses.routes));
    for routes in all.iter_mut().filter(|routes| routes.export_to.is_empty()) {
        routes.export_to.clone_from(&mesh.config.default_virtual_service_export_to);
    }
    let mut all = delegate::resolve(all);
    mesh.findings.extend(higress::idle_rules(mesh, &all));
    all.sort_by(|a, b| (a.created(), &a.name, &a.namespace).cmp(&(b.created(), &b.name, &b.namespace)));
    all.into_iter().for_each(|routes| mesh.store.index_routes(routes));
}
