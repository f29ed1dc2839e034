//! Two VirtualServices for sidecars have one host. Unlike a gateway, a sidecar does not join them (R1).

use std::collections::BTreeMap;

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{HttpMatch, Meta, VirtualService};
use itertools::Itertools;

use super::first_at_each_line;
use crate::lint::rivalry::Rivalry;
use crate::lint::rule::Rule;
use crate::lint::written;

const KNOWN_AS: Istioctl = Istioctl::ConflictingMeshGatewayVirtualServiceHosts;

pub(super) struct HostConflict;

impl Rule for HostConflict {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let lost = overlaps(mesh).into_iter().filter(|overlap| overlap.is_loss).map(|overlap| overlap.rivalry);
        let effect = "sidecars route those requests by that one alone (R1)";
        first_at_each_line(lost.map(|rivalry| rivalry.on_loser(Code::HostConflict, effect)).collect())
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for Overlap { rivalry, is_loss } in overlaps(mesh) {
            if is_loss {
                findings.push(rivalry.on_winner(Code::HostConflict));
            } else {
                findings.push(shared(rivalry.winner, rivalry.loser, &rivalry.prize));
                findings.push(shared(rivalry.loser, rivalry.winner, &rivalry.prize));
            }
        }
        first_at_each_line(findings)
    }
}

fn shared(meta: &Meta, other: &Meta, host: &str) -> Finding {
    let message =
        format!("{meta} shares {host} with {other}, and a sidecar routes a port's requests by one alone (R1)");
    let finding = Code::HostConflict.at(meta.locate("/metadata/name"), message);
    finding.noted().help("join the two, unless they are for different clients or ports").istioctl(KNOWN_AS)
}

struct Overlap<'a> {
    rivalry: Rivalry<'a>,
    /// Whether only age decides, and the newer is left with nothing.
    is_loss: bool,
}

#[derive(Clone, Copy)]
struct Claimant<'a> {
    meta: &'a Meta,
    routes: &'a VirtualService,
}

fn overlaps(mesh: &Mesh) -> Vec<Overlap<'_>> {
    // By host and by the namespace that they are exported to, which is `None` for all.
    let mut claims: BTreeMap<(&str, Option<&str>), Vec<Claimant>> = BTreeMap::new();
    let mut public = HostIndex::default();
    let own = mesh.store.mesh_routes.iter().filter_map(|routes| Some((written::source_of(routes)?, &**routes)));
    for (meta, routes) in own.unique_by(|(meta, _)| meta.id()) {
        for (host, namespace) in routes.hosts.iter().unique().cartesian_product(audience(routes)) {
            claims.entry((host, namespace)).or_default().push(Claimant { meta, routes });
            if namespace.is_none() {
                public.add(host, meta);
            }
        }
    }
    let has_sidecars = mesh.store.sidecars.values().next().is_some();
    let mut found = Vec::new();
    for ((host, namespace), claimants) in claims {
        let rivalry = |winner, loser| Rivalry { winner, loser, prize: host.to_owned(), istioctl: KNOWN_AS };
        let Some((first, others)) = claimants.split_first() else { continue };
        for other in others {
            // A namespace prefers its own private routes, and a Sidecar may import one namespace and not the other.
            let are_peers = first.meta.namespace == other.meta.namespace || (namespace.is_none() && !has_sidecars);
            let is_loss = are_peers && serves_everyone(first.routes) && !other.routes.http.is_empty();
            found.push(Overlap { rivalry: rivalry(first.meta, other.meta), is_loss });
        }
        if let Some(&general) = public.most_specific(host).first().filter(|_| namespace.is_some()) {
            found.push(Overlap { rivalry: rivalry(first.meta, general), is_loss: false });
        }
    }
    found
}

fn audience(routes: &VirtualService) -> Vec<Option<&str>> {
    if routes.export_to.is_empty() || routes.export_to.iter().any(|to| to == "*") {
        return vec![None];
    }
    let named = routes.export_to.iter().filter(|to| *to != "~");
    named.map(|to| Some(if to == "." { routes.namespace.as_str() } else { to })).unique().collect()
}

/// One that has no route for some port or client leaves those to the next.
fn serves_everyone(routes: &VirtualService) -> bool {
    let is_general = |entry: &HttpMatch| {
        let is_for_mesh = entry.gateways.is_empty() || entry.gateways.iter().any(|name| name == VirtualService::MESH);
        is_for_mesh && entry.port.is_none() && entry.source_labels.is_empty() && entry.source_namespace.is_empty()
    };
    routes.http.iter().any(|rule| rule.r#match.is_empty() || rule.r#match.iter().any(is_general))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, TwiceIfPedantic, WarningAndMore};
    use crate::lint::testing::{check, routes};

    #[test]
    fn sidecars_take_one_virtual_service_for_a_host() {
        let store = |fields| routes(fields, "host: cart");
        let lost = "shop/top does nothing for a.com, since VirtualService shop/store goes first";
        let for_port = store("hosts: [a.com]").replace("{route:", "{match: [{port: 80}], route:");
        for (older, newer, expected) in [
            (store("hosts: [a.com]"), "hosts: [a.com]", WarningAndMore(lost, "[IST0109]")),
            (store("hosts: [a.com]"), "hosts: [b.com]", Nothing),
            (store("hosts: [a.com]"), "hosts: [a.com], gateways: [public]", Nothing),
            (store("hosts: [a.com]"), "hosts: [a.com], exportTo: [.]", TwiceIfPedantic("shares a.com")),
            (store("hosts: [a.com], exportTo: [far]"), "hosts: [a.com], exportTo: [.]", Nothing),
            (for_port, "hosts: [a.com]", TwiceIfPedantic("shares a.com")),
        ] {
            check(Code::HostConflict, &(older + &store(newer).replace("store", "top")), expected);
        }
    }
}
