//! Two Gateways have a server for one host and port of a proxy (R11). The one that loses is `server-dropped`.

use std::collections::{BTreeMap, HashSet};

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Mesh, Role};
use chainproof_planner::Serving;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Kind, Server};

use super::first_at_each_line;
use crate::lint::places::ServerPlaces;
use crate::lint::pods::with_role;
use crate::lint::rule::Rule;

pub(super) struct SharedHost;

impl Rule for SharedHost {
    fn check_pedantically(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for proxy in with_role(inventory, Role::Gateway).map(|member| &member.proxy) {
            let mut sharing: BTreeMap<_, Vec<&Server>> = BTreeMap::new();
            let gateways = mesh.store.gateways_for(&proxy.namespace, &proxy.labels).into_iter();
            for server in gateways.filter(|it| it.meta.kind == Kind::Gateway).flat_map(|gateway| &gateway.servers) {
                for host in &server.hosts {
                    sharing.entry((server.port, &server.bind, host)).or_default().push(server);
                }
            }
            let places = ServerPlaces::new(mesh, proxy);
            let serving = Serving::of(mesh, proxy);
            let dropped: HashSet<_> = serving.dropped.iter().map(|it| std::ptr::from_ref(it.server)).collect();
            for ((_, _, host), servers) in sharing {
                for &server in servers.iter().filter(|&&server| !dropped.contains(&std::ptr::from_ref(server))) {
                    let other = servers.iter().find(|other| other.gateway != server.gateway);
                    let Some((other, written)) = other.zip(places.find(server)) else { continue };
                    let message = format!(
                        "{} shares {host} with Gateway {}: plain HTTP servers pool their routes, and of others \
                        the oldest gets the traffic (R11)",
                        written.title, other.gateway
                    );
                    let finding = Code::SharedHost.at(written.at, message).help("list each host in one server");
                    findings.push(finding.istioctl(Istioctl::ConflictingGateways));
                }
            }
        }
        first_at_each_line(findings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, TwiceIfPedantic};
    use crate::lint::testing::{check, gateway, http_server};

    #[test]
    fn each_server_that_is_kept_is_noted() {
        for (newer, expected) in [
            (http_server("b.com"), Nothing),
            (http_server("a.com"), TwiceIfPedantic("[IST0145]")),
            (http_server("a.com").replace("HTTP", "TCP"), OnlyIfPedantic("shop/a shares a.com with Gateway shop/b")),
        ] {
            check(Code::SharedHost, &(gateway("a", &http_server("a.com")) + &gateway("b", &newer)), expected);
        }
    }
}
