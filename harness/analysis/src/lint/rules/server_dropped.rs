//! The control plane leaves a gateway's server out, and with it the routes that are bound to it (L1, R11).
//!
//! Most of these depend on two Gateways together, so the webhook accepts each.

use chainproof_mesh::Role;
use chainproof_planner::{DropCause, Dropped, Serving};
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Kind, Server};

use crate::lint::places::ServerPlaces;
use crate::lint::rule::{Planned, Rule};

pub(super) struct ServerDropped;

impl Rule for ServerDropped {
    fn check_plan(&self, &Planned { mesh, proxy, .. }: &Planned) -> Vec<Finding> {
        if proxy.role != Role::Gateway {
            return Vec::new();
        }
        let places = ServerPlaces::new(mesh, proxy);
        Serving::of(mesh, proxy).dropped.iter().filter_map(|dropped| finding(dropped, &places)).collect()
    }
}

fn finding(&Dropped { server, cause }: &Dropped, places: &ServerPlaces) -> Option<Finding> {
    let title = |older: &Server| places.find(older).map_or_else(|| older.gateway.clone(), |written| written.title);
    let is_conflict = match cause {
        DropCause::HostTaken { by, .. } | DropCause::PortTaken { by } => {
            by.gateway != server.gateway && by.hosts.iter().any(|host| server.hosts.contains(host))
        }
        _ => false,
    };
    let (cause, help) = match cause {
        DropCause::HostTaken { host, by } => (
            format!("{} has {host} already, and gets that traffic. What it does not route gets 404 (R11)", title(by)),
            "list each host in one server, and bind all its routes to that Gateway",
        ),
        DropCause::PortTaken { by } => (
            format!("{} speaks {} on that port, and gets all its connections (R11)", title(by), by.protocol_name),
            "give it a port of its own",
        ),
        DropCause::NameTaken => (
            format!("another server has the port name {}, so its hosts get no connection (R11)", server.port_name),
            "give its port another `name`",
        ),
        DropCause::Privileged { port } => (
            format!("the proxy is not root and may not listen on {port}, so connections are refused (L1)"),
            "have the gateway's Service lead that port to one above 1023",
        ),
        DropCause::NotInService => (
            format!("the Gateway's Service has no port {}, so connections are refused (L1)", server.port),
            "add the port to that Service",
        ),
    };
    let written = places.find(server)?;
    let is_analyzed = is_conflict && written.gateway.meta.kind == Kind::Gateway;
    let finding = Code::ServerDropped.at(written.at, format!("{} is dropped: {cause}", written.title));
    Some(finding.help(help).istioctl(is_analyzed.then_some(Istioctl::ConflictingGateways)))
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{check, edge, gateway, http_server};

    #[test]
    fn of_two_servers_that_conflict_the_newer_is_dropped() {
        let https = |port: u16, host: &str| {
            let tls = "tls: {mode: SIMPLE, credentialName: site}";
            format!("{{port: {{number: {port}, name: https, protocol: HTTPS}}, hosts: [{host}], {tls}}}")
        };
        let taken = "of Gateway shop/b is dropped: the server on port 8443 of Gateway shop/a has a.com already";
        for (older, newer, expected) in [
            (https(8443, "a.com"), https(8443, "b.com"), Nothing),
            (https(8443, "a.com"), https(9443, "a.com"), Nothing),
            (https(8443, "a.com"), https(8443, "a.com"), Warning(taken)),
            (http_server("a.com"), http_server("a.com"), Nothing),
            (http_server("a.com"), https(8080, "b.com"), Warning("speaks HTTP on that port")),
        ] {
            check(Code::ServerDropped, &(gateway("a", &older) + &gateway("b", &newer)), expected);
        }
    }

    #[test]
    fn a_listener_needs_its_port_in_the_service_that_its_gateway_names() {
        let service =
            resource("Service", "front", "selector: {istio: ingressgateway}, ports: [{name: http, port: 8080}]");
        for (port, expected) in [(8080, Nothing), (8081, Warning("Service has no port 8081"))] {
            let listener = edge(&format!("{{name: http, port: {port}, protocol: HTTP}}"));
            let manual = listener.replace("listeners:", "addresses: [{type: Hostname, value: front}], listeners:");
            check(Code::ServerDropped, &(manual + &service), expected);
        }
    }
}
