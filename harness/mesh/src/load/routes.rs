//! Brings gateways and routes into Istio's terms, whatever API they were written in, and indexes them.

use chainproof_resources::{BackendTlsPolicy, VirtualService};

use crate::routing::{Translated, delegate};
use crate::{Mesh, gateway_api, higress, ingress};

/// The resources that refer to others, and so wait until all are read.
#[derive(Default)]
pub struct Unresolved {
    pub routes: Vec<VirtualService>,
    pub gateway_api: gateway_api::Written,
    pub backend_tls: Vec<BackendTlsPolicy>,
    pub ingresses: Vec<ingress::Ingress>,
}

pub fn resolve(mesh: &mut Mesh, unresolved: Unresolved) {
    // What is made of other resources has no creation time, and so is the oldest.
    let made = gateway_api::destination_rules(mesh, &unresolved.backend_tls);
    mesh.store.destination_rules.splice(0..0, made.into_iter().map(Into::into));

    let mut all = unresolved.routes;
    let from_gateway_api = gateway_api::translate(mesh, &unresolved.gateway_api);
    adopt(from_gateway_api, mesh, &mut all);
    let from_ingresses = ingress::translate(mesh, unresolved.ingresses);
    adopt(from_ingresses, mesh, &mut all);

    for routes in all.iter_mut().filter(|routes| routes.export_to.is_empty()) {
        routes.export_to.clone_from(&mesh.config.default_virtual_service_export_to);
    }
    let mut all = delegate::resolve(all);
    mesh.findings.extend(higress::idle_rules(mesh, &all));
    all.sort_by(|a, b| (a.created(), &a.name, &a.namespace).cmp(&(b.created(), &b.name, &b.namespace)));
    for routes in all {
        mesh.store.add_routes(routes);
    }
}

fn adopt(translated: Translated, mesh: &mut Mesh, routes: &mut Vec<VirtualService>) {
    mesh.findings.extend(translated.findings);
    routes.extend(translated.routes);
    for gateway in translated.gateways {
        mesh.store.add_gateway(gateway);
    }
}
