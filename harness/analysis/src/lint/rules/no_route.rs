//! A gateway's server lists a host that no route takes, so its requests get 404 (R12).
//!
//! That is sure where the input has services, and routes of that protocol for gateways. Any other may be a part of a
//! repository.

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Mesh, Proxy, Role, Topic, attachment};
use chainproof_planner::{Serving, Unrouted};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, Context, Kind, Operation, Patch};
use itertools::Itertools;

use crate::lint::places::{ServerPlaces, WrittenServer};
use crate::lint::references::Certainty;
use crate::lint::rule::{Planned, Rule};

pub(super) struct NoRoute;

impl Rule for NoRoute {
    fn check_plan(&self, planned: &Planned) -> Vec<Finding> {
        unrouted(planned.mesh, planned.proxy, Certainty::Shown)
    }

    fn check_pedantically(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        inventory.members.iter().flat_map(|member| unrouted(mesh, &member.proxy, Certainty::MayBeElsewhere)).collect()
    }
}

fn unrouted(mesh: &Mesh, proxy: &Proxy, certainty: Certainty) -> Vec<Finding> {
    if proxy.role != Role::Gateway || attachment::attached(mesh, proxy).patches.iter().any(|patch| adds_hosts(patch)) {
        return Vec::new();
    }
    let places = ServerPlaces::new(mesh, proxy);
    let unrouted = Serving::of(mesh, proxy).unrouted;
    let has_services = !unrouted.is_empty() && has_services(mesh);
    let as_certain = unrouted.iter().filter(|it| Certainty::shown_if(has_services && is_shown(mesh, it)) == certainty);
    as_certain.filter_map(|unrouted| Some(finding(unrouted, places.find(unrouted.server)?))).collect()
}

/// Routes are mostly kept beside their services, so an input with none of those may well lack some routes too.
fn has_services(mesh: &Mesh) -> bool {
    mesh.resources.iter().any(|meta| [Kind::Service, Kind::ServiceEntry].contains(&meta.kind) && !meta.is_installed())
}

/// A controller such as Knative's binds its routes at run time, to a Gateway for any host that has none of its own.
fn is_shown(mesh: &Mesh, unrouted: &Unrouted) -> bool {
    let awaits_routes =
        unrouted.hosts == ["*"] && mesh.store.routes_by_gateway.get(&unrouted.server.gateway).is_empty();
    let mut routes = mesh.store.routes_by_gateway.values();
    mesh.speaks_of(Topic::GatewayRoutes)
        && !awaits_routes
        && routes.any(|routes| routes.http.is_empty() != unrouted.is_http)
}

/// Such a patch may route what no resource does.
fn adds_hosts(patch: &Patch) -> bool {
    let adds = match patch.apply_to {
        ApplyTo::VirtualHost => patch.operation == Operation::Add,
        ApplyTo::RouteConfiguration => patch.value.get("virtual_hosts").is_some(),
        _ => false,
    };
    adds && [Context::Any, Context::Gateway].contains(&patch.matches.context)
}

fn finding(unrouted: &Unrouted, WrittenServer { gateway, at, title }: WrittenServer) -> Finding {
    let hosts = unrouted.hosts.iter().join(", ");
    let message = if unrouted.is_http {
        format!("{title} has no route for {hosts}, so those requests get 404")
    } else {
        format!("{title} has no TCP or TLS route, so it takes no connection (R12)")
    };
    let route = if gateway.meta.kind == Kind::Gateway { "a VirtualService" } else { "a route" };
    Code::NoRoute.at(at, message).help(format!("bind {route} to it, or pass the file that does"))
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{cart, check, edge, gateway, http_server, routes};

    #[test]
    fn each_host_of_a_server_needs_a_route() {
        let bound = routes("hosts: [a.example.com], gateways: [public]", "host: cart");
        let whole = cart() + &bound;
        let both = http_server("a.example.com, b.example.com");
        let beside = |server: &str| format!("{}, {server}", http_server("a.example.com"));
        let redirect = "{port: {number: 8081, name: old, protocol: HTTP}, hosts: ['*'], tls: {httpsRedirect: true}}";
        let tcp = "{port: {number: 9000, name: tcp, protocol: TCP}, hosts: ['*']}";
        for (servers, others, expected) in [
            (http_server("a.example.com"), &*whole, Nothing),
            (http_server("'*.example.com'"), &whole, Nothing),
            (both.clone(), &whole, Warning("no route for b.example.com, so those requests get 404")),
            (both.clone(), &bound, OnlyIfPedantic("no route for b.example.com")),
            (both, "", OnlyIfPedantic("no route for a.example.com, b.example.com")),
            (beside(redirect), &whole, Nothing),
            (beside(tcp), &whole, OnlyIfPedantic("port 9000 of Gateway shop/public has no TCP or TLS route")),
        ] {
            check(Code::NoRoute, &(gateway("public", &servers) + others), expected);
        }
    }

    #[test]
    fn plain_servers_of_one_port_share_their_routes() {
        let wide = gateway("wide", &http_server("'*'")) + &routes("hosts: ['*'], gateways: [wide]", "host: cart");
        check(Code::NoRoute, &(cart() + &wide + &gateway("narrow", &http_server("b.example.com"))), Nothing);
    }

    #[test]
    fn a_gateway_for_any_host_may_get_its_routes_at_run_time() {
        let routed = gateway("public", &http_server("'*'")) + &routes("hosts: ['*'], gateways: [public]", "host: cart");
        for (hosts, expected) in [("'*'", OnlyIfPedantic("no route for *")), ("b.com", Warning("no route for b.com"))] {
            let other = gateway("other", &http_server(hosts).replace("8080", "8081"));
            check(Code::NoRoute, &(other + &routed + &cart()), expected);
        }
    }

    #[test]
    fn a_listener_is_named() {
        let listeners =
            ["a", "b"].map(|name| format!("{{name: {name}, port: 80, protocol: HTTP, hostname: {name}.com}}"));
        let spec = "parentRefs: [{name: edge}], hostnames: [a.com], rules: [{backendRefs: [{name: cart, port: 80}]}]";
        let yaml = cart() + &edge(&listeners.join(", ")) + &resource("HTTPRoute", "a", spec);
        check(Code::NoRoute, &yaml, Warning("the listener b of Gateway shop/edge has no route for b.com"));
    }
}
