//! A ServiceEntry has a TCP port and no address, so it takes a sidecar's every connection to that port (SC6, SC8).
//!
//! That surely does harm where another such entry has the port too: its connections go to the first one's host.

use std::collections::HashMap;

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Mesh, Role};
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Address, Kind, Protocol, Resolution, Service};

use super::first_at_each_line;
use crate::lint::pods::with_role;
use crate::lint::references::Certainty;
use crate::lint::rule::Rule;
use crate::lint::written::Sources;

pub(super) struct EntryTakesPort;

impl Rule for EntryTakesPort {
    fn check_inventory(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        taken_ports(mesh, inventory, Certainty::Shown)
    }

    fn check_pedantically(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        taken_ports(mesh, inventory, Certainty::MayBeElsewhere)
    }
}

fn taken_ports(mesh: &Mesh, inventory: &Inventory, certainty: Certainty) -> Vec<Finding> {
    let sidecars = || with_role(inventory, Role::SidecarOutbound);
    let captures_dns = sidecars().any(|member| member.proxy.is_set("DNS_CAPTURE"));
    // A Sidecar may import one entry and not the other.
    let some_see_all = sidecars().next().is_some() && mesh.store.sidecars.values().next().is_none();
    let sources = Sources::of(mesh, Kind::ServiceEntry);
    let mut holders: HashMap<u16, &Service> = HashMap::new();
    let mut findings = Vec::new();
    for entry in mesh.store.services.iter().filter(|it| !it.is_kubernetes() && lacks_address(it, captures_dns)) {
        let Some(meta) = sources.get(&entry.namespace, &entry.name) else { continue };
        for (index, port) in entry.ports.iter().enumerate() {
            if ![Protocol::Tcp, Protocol::Undeclared].contains(&port.protocol) {
                continue;
            }
            let number = port.number;
            let is_contender = port.protocol == Protocol::Tcp && is_public(mesh, entry);
            let holder = is_contender.then(|| *holders.entry(number).or_insert(entry));
            let redirects = |holder: &&Service| holder.host != entry.host && holder.resolution != Resolution::None;
            let rival = holder.filter(redirects).filter(|_| some_see_all);
            if Certainty::shown_if(rival.is_some()) != certainty {
                continue;
            }
            let message = match rival {
                Some(Service { host, .. }) => format!(
                    "{meta} has no address for {}, so sidecars send its connections on port {number} to {host} (SC8)",
                    entry.host
                ),
                None => format!("{meta} has no address, so it takes connections to any address on port {number} (SC6)"),
            };
            let finding = Code::EntryTakesPort.at(meta.locate(&format!("/spec/ports/{index}")), message);
            let finding = finding.help("give it `addresses`, declare the port as TLS or HTTP, or turn on DNS capture");
            findings.push(finding.istioctl(Istioctl::ServiceEntryAddressesRequired));
        }
    }
    first_at_each_line(findings)
}

/// One that passes traffic through to its endpoints has a listener for each of them (SC7).
fn lacks_address(entry: &Service, captures_dns: bool) -> bool {
    let has_own_listeners = entry.resolution == Resolution::None && !entry.endpoints.is_empty();
    entry.address.seen(captures_dns) == Address::None && !has_own_listeners
}

fn is_public(mesh: &Mesh, entry: &Service) -> bool {
    let audience = if entry.export_to.is_empty() { &mesh.config.default_service_export_to } else { &entry.export_to };
    audience.is_empty() || audience.iter().any(|to| to == "*")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, WarningAndMore};
    use crate::lint::testing::{check_among_pods, entry};

    #[test]
    fn a_tcp_port_needs_an_address() {
        let tcp = entry("{name: db, number: 5432, protocol: TCP}");
        let taken = "for tax.example.com, so sidecars send its connections on port 5432 to pay.example.com";
        for (yaml, expected) in [
            (tcp.clone(), OnlyIfPedantic("[IST0134]")),
            (tcp.replace("TCP", "TLS"), Nothing),
            (tcp.replace("resolution", "addresses: [192.0.2.1], resolution"), Nothing),
            (tcp.replace("pay", "tax") + &tcp, WarningAndMore(taken, "shop/pay has no address")),
        ] {
            check_among_pods(Code::EntryTakesPort, &yaml, expected);
        }
    }
}
