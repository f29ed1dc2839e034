//! A gateway sends requests to a whole service, while sidecars split that service's requests by subset.
//!
//! A request passes the routes of one proxy only, so those from the gateway reach every version.

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Destination, Mention, Meta, VirtualService};

use crate::lint::rule::Rule;
use crate::lint::written;

pub(super) struct MeshRouteSkipped;

impl Rule for MeshRouteSkipped {
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (_, routes) in written::routes_in_force(mesh) {
            if routes.gateways.iter().any(|gateway| gateway == VirtualService::MESH) {
                continue;
            }
            for to in routed(routes).filter(|to| to.subset.is_empty()) {
                let Some((Mention { meta, pointer }, splitter)) = to.mention.as_deref().zip(splitter(mesh, &to.host))
                else {
                    continue;
                };
                let message = format!(
                    "{meta} sends requests to every pod of {}: only sidecars use the subsets of {splitter}",
                    to.host
                );
                let finding = Code::MeshRouteSkipped.at(meta.locate(pointer), message).help("name a subset here too");
                findings.push(finding.istioctl(Istioctl::IngressRouteRulesNotAffected));
            }
        }
        findings
    }
}

fn routed(routes: &VirtualService) -> impl Iterator<Item = &Destination> {
    routes.http.iter().flat_map(|rule| &rule.route).map(|weighted| &weighted.destination)
}

/// The VirtualService by which sidecars send a host's requests to its subsets.
fn splitter<'a>(mesh: &'a Mesh, host: &str) -> Option<&'a Meta> {
    let routes = mesh.store.mesh_routes_by_host.get(host).first()?;
    written::source_of(routes).filter(|_| routed(routes).any(|to| to.host == host && !to.subset.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic};
    use crate::lint::testing::{check, from_outside, mesh_route};

    #[test]
    fn a_gateway_does_not_use_the_subsets_of_the_sidecars() {
        for (inner, expected) in [("host: cart, subset: v1", OnlyIfPedantic("[IST0140]")), ("host: cart", Nothing)] {
            let yaml = from_outside("cart.shop") + &mesh_route("cart", inner).replace("store", "inner");
            check(Code::MeshRouteSkipped, &yaml, expected);
        }
    }
}
