//! A VirtualService or a route names a gateway that is not there, or that does not serve its hosts (R1, G4).
//!
//! The cluster accepts it and gives it no status, and its requests get 404.

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Mesh, Role};
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Kind, Meta, VirtualService};
use chainproof_xds::proto::{items, text};
use itertools::Itertools;

use crate::lint::references::{Certainty, Directory, Lack, ServedHosts};
use crate::lint::rule::{Planned, Rule};
use crate::lint::written;

const NOT_ROUTED: &str = "its requests get 404 there";

pub(super) struct UnboundRoute;

impl Rule for UnboundRoute {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let served = ServedHosts::of(mesh);
        let mut findings = missing_gateways(mesh, &served, Certainty::Shown);
        findings.extend(missing_parents(mesh, Certainty::Shown));
        findings.extend(bound_to_gateways(mesh).flat_map(|(meta, routes)| unserved_hosts(mesh, &served, meta, routes)));
        findings
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = missing_gateways(mesh, &ServedHosts::of(mesh), Certainty::MayBeElsewhere);
        findings.extend(missing_parents(mesh, Certainty::MayBeElsewhere));
        findings
    }

    /// A VirtualService that is not exported to the gateway's pods.
    fn check_plan(&self, &Planned { mesh, proxy, .. }: &Planned) -> Vec<Finding> {
        if proxy.role != Role::Gateway {
            return Vec::new();
        }
        let home = &proxy.namespace;
        let servers = mesh.store.gateways_for(home, &proxy.labels).into_iter().flat_map(|gateway| &gateway.servers);
        let mut findings = Vec::new();
        for name in servers.map(|server| &server.gateway).unique() {
            let hidden = mesh.store.routes_by_gateway.get(name).iter().filter(|routes| routes.reach(home).is_none());
            for meta in hidden.filter_map(|routes| written::source_of(routes)) {
                let cause = format!("it is not exported to {home}, where that gateway runs (R1)");
                let lack = Lack::shown(cause, format!("add {home} to its `exportTo`"));
                findings.push(unbound(meta, "/spec/exportTo", name, lack));
            }
        }
        findings
    }
}

fn unbound(meta: &Meta, pointer: &str, gateway: &str, lack: Lack) -> Finding {
    lack.finding(Code::UnboundRoute, meta.locate(pointer), &format!("{meta} binds to {gateway}"), NOT_ROUTED)
}

fn bound_to_gateways(mesh: &Mesh) -> impl Iterator<Item = (&Meta, &VirtualService)> {
    let all = mesh.store.routes_by_gateway.values().filter_map(|routes| Some((written::source_of(routes)?, &**routes)));
    all.unique_by(|(meta, _)| meta.id())
}

fn missing_gateways(mesh: &Mesh, served: &ServedHosts, certainty: Certainty) -> Vec<Finding> {
    let gateways = Directory::of(mesh, Kind::Gateway);
    let mut findings = Vec::new();
    for (meta, routes) in bound_to_gateways(mesh) {
        for (index, gateway) in routes.gateways.iter().enumerate().filter(|(_, it)| !served.has(it)) {
            let lack = gateway.split_once('/').and_then(|(namespace, name)| gateways.lack(namespace, name, meta));
            let wanted = lack.filter(|lack| lack.certainty == certainty);
            let finding = wanted.map(|lack| unbound(meta, &format!("/spec/gateways/{index}"), gateway, lack));
            findings.extend(finding.map(|finding| finding.istioctl(Istioctl::ReferencedResourceNotFound)));
        }
    }
    findings
}

/// The gateways that take none of its hosts, or else the hosts that none of its gateways takes.
fn unserved_hosts(mesh: &Mesh, served: &ServedHosts, meta: &Meta, routes: &VirtualService) -> Vec<Finding> {
    let refuses = |gateway: &str, host: &str| served.takes(gateway, host, &routes.namespace) == Some(false);
    let finding = |pointer: String, gateways: &str, hosts: &str| {
        let cause = format!("no server there lists {hosts} for routes of {}", routes.namespace);
        unbound(meta, &pointer, gateways, Lack::shown(cause, "correct the host, or add it to a server's `hosts`"))
    };
    let mut findings = Vec::new();
    for (index, gateway) in routes.gateways.iter().enumerate() {
        if routes.hosts.iter().all(|host| refuses(gateway, host)) {
            let finding = finding(format!("/spec/gateways/{index}"), gateway, &routes.hosts.join(" or "));
            findings.push(finding.istioctl(Istioctl::VirtualServiceHostNotFoundInGateway));
        }
    }
    if findings.is_empty() {
        // A service's own name is often listed beside the public one, and no client of the gateway asks for it.
        let public =
            routes.hosts.iter().enumerate().filter(|(_, host)| mesh.store.services_by_host.get(*host).is_empty());
        for (index, host) in public.filter(|(_, host)| routes.gateways.iter().all(|gateway| refuses(gateway, host))) {
            findings.push(finding(format!("/spec/hosts/{index}"), &routes.gateways.join(" and "), host));
        }
    }
    findings
}

/// Of the Gateway API's routes. A parent that is there and refuses the route is `resource-ignored`.
fn missing_parents(mesh: &Mesh, certainty: Certainty) -> Vec<Finding> {
    let gateways = Directory::of(mesh, Kind::ApiGateway);
    let listener_sets = Directory::of(mesh, Kind::ListenerSet);
    let services = Directory::of(mesh, Kind::Service);
    let route_kinds = [Kind::HttpRoute, Kind::GrpcRoute, Kind::TlsRoute, Kind::TcpRoute];
    let mut findings = Vec::new();
    for meta in mesh.resources.iter().filter(|meta| route_kinds.contains(&meta.kind)) {
        let is_http = matches!(meta.kind, Kind::HttpRoute | Kind::GrpcRoute);
        let unserved = if is_http { NOT_ROUTED } else { "it gets no connection there" };
        for (index, parent) in items(&meta.manifest.spec()["parentRefs"]).iter().enumerate() {
            let (directory, effect) = match parent["kind"].as_str().unwrap_or("Gateway") {
                "Gateway" => (&gateways, unserved),
                "ListenerSet" => (&listener_sets, unserved),
                "Service" => (&services, "its rules apply to nothing there"),
                _ => continue,
            };
            let name = text(&parent["name"]);
            let namespace = parent["namespace"].as_str().unwrap_or(&meta.namespace);
            if let Some(lack) = directory.lack(namespace, name, meta).filter(|lack| lack.certainty == certainty) {
                let at = meta.locate(&format!("/spec/parentRefs/{index}"));
                findings.push(lack.finding(Code::UnboundRoute, at, &format!("{meta} has the parent {name}"), effect));
            }
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{cart, check, edge, gateway, http_server, routes};

    #[test]
    fn a_virtual_service_needs_a_gateway_that_takes_its_hosts() {
        let public = gateway("istio-system/public", &http_server("a.com, far/b.com"));
        for (fields, expected) in [
            ("hosts: [a.com], gateways: [istio-system/public]", Nothing),
            ("hosts: ['*'], gateways: [istio-system/public]", Nothing),
            ("hosts: [a.com], gateways: [public]", Warning("the input has Gateway istio-system/public")),
            ("hosts: [a.com], gateways: [istio-system/pubic]", Warning("get 404 there. the nearest is public")),
            ("hosts: [a.com], gateways: [far/private]", OnlyIfPedantic("no Gateway far/private")),
            ("hosts: [c.com], gateways: [istio-system/public]", Warning("no server there lists c.com")),
            ("hosts: [b.com], gateways: [istio-system/public]", Warning("lists b.com for routes of shop")),
            ("hosts: [a.com, c.com], gateways: [istio-system/public]", Warning("lists c.com")),
            ("hosts: [a.com, c.com], gateways: [istio-system/public, mesh]", Nothing),
            ("hosts: [a.com, cart], gateways: [istio-system/public]", Nothing),
            ("hosts: [a.com], gateways: [istio-system/public], exportTo: [.]", Warning("not exported to istio-system")),
        ] {
            check(Code::UnboundRoute, &(cart() + &public + &routes(fields, "host: cart")), expected);
        }
    }

    #[test]
    fn a_route_needs_its_parent() {
        let base = cart() + &edge("{name: http, port: 80, protocol: HTTP}");
        for (others, parent, expected) in [
            (&*base, "name: edge", Nothing),
            (&base, "name: edg", Warning("no Gateway shop/edg")),
            (&base, "name: front, namespace: far", OnlyIfPedantic("no Gateway far/front")),
            ("", "name: edge", OnlyIfPedantic("no Gateway shop/edge")),
            (&base, "group: '', kind: Service, name: cart", Nothing),
            (&base, "group: '', kind: Service, name: kart", Warning("no Service shop/kart")),
        ] {
            let route = resource("HTTPRoute", "store", &format!("parentRefs: [{{{parent}}}]"));
            check(Code::UnboundRoute, &(route + others), expected);
        }
    }
}
