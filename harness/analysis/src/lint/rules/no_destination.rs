//! A route leads to a service, a port or a subset that is not there, so its requests get 503 or 500 (CL6, G8).

use std::collections::HashSet;

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Clustered, Mesh, Role};
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Destination, Kind, Mention, Server, VirtualService, Weighted};
use itertools::Itertools;

use crate::lint::references::{Certainty, Lack, References, Upstream};
use crate::lint::rule::{Planned, Rule};
use crate::lint::written;

pub(super) struct NoDestination;

impl Rule for NoDestination {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        missing_everywhere(mesh, Certainty::Shown)
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = missing_everywhere(mesh, Certainty::MayBeElsewhere);
        findings.extend(in_unused_delegates(mesh));
        findings
    }

    /// What is there, but not for this gateway.
    fn check_plan(&self, &Planned { mesh, references, proxy, .. }: &Planned) -> Vec<Finding> {
        if proxy.role != Role::Gateway {
            return Vec::new();
        }
        let gateways = mesh.store.gateways_for(&proxy.namespace, &proxy.labels);
        let clustered = Clustered::on(mesh, proxy);
        let servers = gateways.iter().flat_map(|gateway| &gateway.servers);
        let mut findings = Vec::new();
        for (name, servers) in servers.into_group_map_by(|server| &server.gateway) {
            let bound = mesh.store.routes_by_gateway.get(name).iter();
            let seen = bound.filter(|routes| routes.reach(&proxy.namespace).is_some());
            for leg in seen.flat_map(|routes| legs(routes)).filter(|leg| leg.is_for(name)) {
                let hidden = references.hidden_from(proxy, Upstream::of(leg.to), &leg.mention.meta);
                let behind_alias = references.lack_behind_alias(&leg.to.host, clustered.as_ref());
                let hidden = hidden.or(behind_alias.filter(|lack| lack.certainty == Certainty::Shown));
                let unstated = || {
                    let lack = unstated_port(mesh, leg.to, &servers)?;
                    Some(leg.finding(lack, Some(Istioctl::VirtualServiceDestinationPortSelectorRequired)))
                };
                findings.extend(hidden.map(|lack| leg.finding(lack, None)).or_else(unstated));
            }
        }
        findings
    }
}

fn missing_everywhere(mesh: &Mesh, certainty: Certainty) -> Vec<Finding> {
    let references = References::new(mesh);
    let mut findings = Vec::new();
    for routes in mesh.store.mesh_routes.iter().chain(mesh.store.routes_by_gateway.values()) {
        for leg in legs(routes) {
            let lack = references.lack(Upstream::of(leg.to), &leg.mention.meta);
            let lack = lack.or_else(|| hidden_at_home(mesh, &references, routes, &leg));
            let lack = lack.or_else(|| unexported(&references, routes, &leg));
            findings.extend(lack.filter(|lack| lack.certainty == certainty).map(|lack| leg.missing(lack, &references)));
        }
    }
    findings
}

/// Their roots are in other files, and so may be much that they refer to.
fn in_unused_delegates(mesh: &Mesh) -> Vec<Finding> {
    let in_force = mesh.store.mesh_routes.iter().chain(mesh.store.routes_by_gateway.values());
    let mentions = in_force.flat_map(|routes| routes.destinations()).filter_map(|to| to.mention.as_ref());
    let used: HashSet<_> = mentions.map(|mention| mention.meta.id()).collect();
    let references = References::new(mesh);
    let mut findings = Vec::new();
    for delegate in written::routes(mesh).filter(|routes| routes.hosts.is_empty()) {
        for leg in legs(&delegate).into_iter().filter(|leg| !used.contains(&leg.mention.meta.id())) {
            let lack = references.contradiction(Upstream::of(leg.to), &leg.mention.meta);
            let lack = lack.or_else(|| references.unexported_to(&delegate.namespace, &leg.to.host));
            findings.extend(lack.map(|lack| leg.missing(lack, &references)));
        }
    }
    findings
}

/// A service that is hidden from a namespace which the route is exported to by name, or else from the route's own.
fn unexported(references: &References, routes: &VirtualService, leg: &Leg) -> Option<Lack> {
    if !routes.gateways.iter().any(|gateway| gateway == VirtualService::MESH) || !leg.is_for(VirtualService::MESH) {
        return None;
    }
    let named = routes.export_to.iter().filter(|to| !["*", ".", "~"].contains(&to.as_str()));
    let mut audience = named.chain([&routes.namespace]).filter(|namespace| routes.reach(namespace).is_some());
    audience.find_map(|namespace| references.unexported_to(namespace, &leg.to.host))
}

/// A subset that the sidecars of the route's own namespace do not have.
fn hidden_at_home(mesh: &Mesh, references: &References, routes: &VirtualService, leg: &Leg) -> Option<Lack> {
    let home = &routes.namespace;
    let is_used_at_home = routes.gateways.iter().any(|gateway| gateway == VirtualService::MESH)
        && leg.is_for(VirtualService::MESH)
        && routes.reach(home).is_some()
        && !mesh.store.workloads.get(home).is_empty();
    let service = mesh.store.services_by_host.get(&leg.to.host).first().filter(|_| is_used_at_home)?;
    references.subset_hidden_from(home, Upstream::of(leg.to), service)
}

/// Without a port, traffic for a service that has several keeps the port that it came in on (CL2).
fn unstated_port(mesh: &Mesh, to: &Destination, servers: &[&Server]) -> Option<Lack> {
    let [service] = mesh.store.services_by_host.get(&to.host) else { return None };
    let is_ambiguous = to.port.is_none() && service.ports.len() > 1 && service.external_name().is_none();
    (is_ambiguous && servers.iter().all(|server| service.port(server.port).is_none())).then(|| {
        let ports = service.ports.iter().map(|port| port.number).join(", ");
        let cause = "it names no port, and that service has several and lacks the gateway's (CL2)";
        Lack::shown(cause.to_owned(), format!("name one of {ports}"))
    })
}

/// A destination that the user wrote, and that gets some traffic.
struct Leg<'a> {
    to: &'a Destination,
    mention: &'a Mention,
    /// What happens to that traffic without a cluster.
    effect: &'static str,
    /// The `gateways` of each match of its rule.
    audiences: Vec<&'a [String]>,
}

impl Leg<'_> {
    fn is_for(&self, gateway: &str) -> bool {
        let admits = |listed: &&[String]| listed.is_empty() || listed.iter().any(|name| name == gateway);
        self.audiences.is_empty() || self.audiences.iter().any(admits)
    }

    /// istioctl takes a host to be there if a wildcard covers it, though no cluster has that name.
    fn missing(&self, lack: Lack, references: &References) -> Finding {
        let is_analyzed = !references.is_under_wildcard(&self.to.host) || references.has_service(&self.to.host);
        self.finding(lack, is_analyzed.then_some(Istioctl::ReferencedResourceNotFound))
    }

    fn finding(&self, lack: Lack, message: Option<Istioctl>) -> Finding {
        let Mention { meta, pointer } = self.mention;
        let subset =
            if self.to.subset.is_empty() { String::new() } else { format!("the subset {} of ", self.to.subset) };
        let attempt = format!("{meta} sends traffic to {subset}{}", self.to.host);
        lack.finding(Code::NoDestination, meta.locate(pointer), &attempt, self.effect)
            .istioctl(message.filter(|_| meta.kind == Kind::VirtualService))
    }
}

fn legs(routes: &VirtualService) -> Vec<Leg<'_>> {
    fn sharing(split: &[Weighted]) -> impl Iterator<Item = &Destination> {
        split.iter().filter(|to| to.weight > 0 || split.len() == 1).map(|to| &to.destination)
    }
    fn leg<'a>(to: &'a Destination, effect: &'static str, audiences: &[&'a [String]]) -> Option<Leg<'a>> {
        let mention = to.mention.as_deref().filter(|mention| !mention.meta.is_installed())?;
        Some(Leg { to, mention, effect, audiences: audiences.to_vec() })
    }
    let refused = if routes.is_gateway_api() { "those requests get 500" } else { "those requests get 503" };
    let mut legs = Vec::new();
    for rule in &routes.http {
        let audiences: Vec<_> = rule.r#match.iter().map(|entry| entry.gateways.as_slice()).collect();
        legs.extend(sharing(&rule.route).filter_map(|to| leg(to, refused, &audiences)));
        let mirrors = rule.mirror.iter().chain(rule.mirrors.iter().map(|mirror| &mirror.destination));
        legs.extend(mirrors.filter_map(|to| leg(to, "nothing is mirrored", &audiences)));
    }
    for rule in routes.tcp.iter().chain(&routes.tls) {
        let audiences: Vec<_> = rule.r#match.iter().map(|entry| entry.gateways.as_slice()).collect();
        legs.extend(sharing(&rule.route).filter_map(|to| leg(to, "those connections are closed", &audiences)));
    }
    legs
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{cart, check, check_in, edge, gateway, http_server, ingress_to, routes};

    #[test]
    fn a_destination_is_missing_only_where_the_input_speaks_of_its_like() {
        let rule = |id, more| {
            resource(
                "DestinationRule",
                id,
                &format!("host: cart.shop.svc.cluster.local, subsets: [{{name: v1}}]{more}"),
            )
        };
        let none = String::new;
        for (others, destination, expected) in [
            (cart(), "host: cart", Nothing),
            (cart(), "host: kart", Warning("no Service shop/kart, so those requests get 503. the nearest is cart")),
            (none(), "host: kart", OnlyIfPedantic("no Service shop/kart")),
            (cart(), "host: pay.bank.svc.cluster.local", OnlyIfPedantic("no Service bank/pay")),
            (cart(), "host: pay.example.com", Warning("add a ServiceEntry")),
            (none(), "host: pay.example.com", OnlyIfPedantic("add a ServiceEntry")),
            (cart(), "host: cart.shop", Warning("write cart.shop.svc.cluster.local")),
            (cart().replace("shop", "far"), "host: cart", Warning("the input has Service far/cart")),
            (cart(), "host: cart, port: {number: 8080}", Warning("write the service's, 80")),
            (cart(), "host: cart, subset: v1", Warning("the subset v1")),
            (cart() + &rule("cart", ""), "host: cart, subset: v1", Nothing),
            (cart() + &rule("cart", ""), "host: cart, subset: v2", Warning("it has v1")),
            (cart() + &rule("far/cart", ""), "host: cart, subset: v1", Warning("do not use DestinationRule far/cart")),
            (cart() + &rule("cart", ", exportTo: [.]"), "host: cart, subset: v1", Nothing),
        ] {
            check(Code::NoDestination, &(others + &routes("hosts: [store.example.com]", destination)), expected);
        }
    }

    #[test]
    fn neither_an_external_name_nor_a_registry_s_name_is_a_backend() {
        let alias = |target| resource("Service", "pay", &format!("type: ExternalName, externalName: {target}"));
        let bridge = "---\n{apiVersion: networking.higress.io/v1, kind: McpBridge, \
            metadata: {name: default, namespace: higress-system}, \
            spec: {registries: [{name: pay, type: dns, domain: pay.example.com, port: 443}]}}\n";
        let to_cart = cart() + &alias("cart.shop.svc.cluster.local") + &ingress_to("pay", 80);
        for (yaml, expected) in [
            (alias("pay.example.com") + &ingress_to("pay", 80), Warning("an ExternalName for pay.example.com")),
            (alias("pay.dns") + bridge + &ingress_to("pay", 443), Nothing),
            (to_cart.clone(), Warning("none names cart.shop")),
            (to_cart + &ingress_to("cart", 80), Nothing),
            (ingress_to("pay", 443) + bridge, Warning("higress.io/destination: pay.dns")),
            (ingress_to("pay", 80) + bridge, OnlyIfPedantic("a registry of that name")),
        ] {
            check_in("higress-2.2", Code::NoDestination, &yaml, expected);
        }
    }

    #[test]
    fn a_gateway_lacks_what_is_not_exported_to_it() {
        let rule =
            |to| resource("DestinationRule", "cart", &format!("host: cart, subsets: [{{name: v1}}], exportTo: [{to}]"));
        let private =
            cart().replace(r#""name":"cart""#, r#""name":"cart","annotations":{"networking.istio.io/exportTo":"."}"#);
        let two_ports = cart().replace("8080}]", "8080}, {name: grpc, port: 90}]");
        for (others, destination, expected) in [
            (cart() + &rule("'*'"), "host: cart, subset: v1", Nothing),
            (cart() + &rule("."), "host: cart, subset: v1", Warning("the proxies of istio-system do not use")),
            (private, "host: cart", Warning("hidden from a proxy in istio-system")),
            (two_ports.clone(), "host: cart", Warning("name one of 80, 90")),
            (two_ports, "host: cart, port: {number: 90}", Nothing),
        ] {
            let bound =
                gateway("public", &http_server("'*'")) + &routes("hosts: ['*'], gateways: [public]", destination);
            check(Code::NoDestination, &(others + &bound), expected);
        }
    }

    #[test]
    fn a_pedantic_lint_reads_exports_and_delegates_that_nothing_uses() {
        let private =
            cart().replace(r#""name":"cart""#, r#""name":"cart","annotations":{"networking.istio.io/exportTo":"."}"#);
        for (fields, destination, expected) in [
            ("hosts: [cart]", "host: cart", Nothing),
            ("hosts: [cart], exportTo: [far]", "host: cart", OnlyIfPedantic("hidden from the sidecars of far")),
            ("hosts: []", "host: cart, subset: v1", Nothing),
            ("hosts: []", "host: kart", OnlyIfPedantic("no Service shop/kart")),
        ] {
            check(Code::NoDestination, &(routes(fields, destination) + &private), expected);
        }
    }

    #[test]
    fn a_rule_for_the_mesh_alone_is_not_held_against_a_gateway() {
        let rule = resource("DestinationRule", "cart", "host: cart, subsets: [{name: v1}], exportTo: [.]");
        let both = routes("hosts: [a.com], gateways: [public, mesh]", "host: cart, subset: v1");
        let for_mesh = both.replace("{route:", "{match: [{gateways: [mesh]}], route:");
        check(Code::NoDestination, &(cart() + &rule + &gateway("public", &http_server("a.com")) + &for_mesh), Nothing);
    }

    #[test]
    fn of_routes_that_are_merged_the_one_at_fault_is_named() {
        let route = |name, backend| {
            resource("HTTPRoute", name, &format!("parentRefs: [{{name: edge}}], rules: [{{backendRefs: [{backend}]}}]"))
        };
        let base = cart() + &edge("{name: http, port: 80, protocol: HTTP}") + &route("a", "{name: cart, port: 80}");
        let message = "HTTPRoute shop/b sends traffic to kart.shop.svc.cluster.local, \
            but the input has no Service shop/kart, so those requests get 500";
        check(Code::NoDestination, &(base.clone() + &route("b", "{name: kart, port: 80}")), Warning(message));
        check(Code::NoDestination, &(base + &route("b", "{name: kart, port: 80, weight: 0}")), Nothing);
    }
}
