//! A gateway's missing servers and routes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chainproof_mesh::{Mesh, Role};
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{
    ApplyTo, Created, HttpRoute, Operation, Protocol, Server, ServerTls, StreamMatch, StreamRoute, TlsMode,
    VirtualService, Weighted, host_matches,
};
use chainproof_xds::proto::{items, text};

use super::listeners;
use super::ports::{Demand, Gap};
use crate::Assumption;
use crate::config::Tls;
use crate::select::{BoundRoutes, BoundServer, GatewayTraffic, ListenAddress, ServerGroup};

/// Where an assumed route leads.
pub const UPSTREAM: &str = "upstream.default.svc.cluster.local";

pub fn complete(traffic: &mut GatewayTraffic, mesh: &Mesh, demand: &Demand) -> Vec<Assumption> {
    let declared = traffic.listeners.keys().map(|address| address.port).collect();
    let usual = if mesh.control_plane.dialect.bundled_gateway { 80 } else { 8080 };
    let is_asked = demand.connections.iter().any(|dialled| dialled.port.is_some() || dialled.host.is_some());
    let gaps = if is_asked || !demand.is_literal { demand.gaps(Role::Gateway, &declared, usual) } else { Vec::new() };
    let assumed_ports: BTreeSet<_> = gaps.iter().map(|gap| gap.port).collect();
    let mut assumptions = listeners(&gaps);
    for gap in gaps {
        add_server(traffic, gap, demand);
    }
    assumptions.extend(add_routes(traffic, &assumed_ports, demand));
    assumptions
}

/// Routes the servers that lack routes. Where the input has the proxy's workload, only as far as a connection asks.
fn add_routes(traffic: &mut GatewayTraffic, assumed_ports: &BTreeSet<u16>, demand: &Demand) -> Vec<Assumption> {
    let mut assumptions = Vec::new();
    let has_services = !traffic.reach.scope.services().is_empty();
    for (&ListenAddress { port, .. }, groups) in &mut traffic.listeners {
        let dialled = demand.connections.iter().filter(|dialled| dialled.port.is_none_or(|only| only == port));
        let hosts: Vec<_> = dialled.clone().filter_map(|dialled| dialled.hostname()).collect();
        let is_empty = groups.iter().flat_map(|group| &group.0).all(|bound| bound.routes.is_empty());
        let is_dialled = !demand.is_literal || dialled.clone().any(|dialled| dialled.port.is_some());
        let is_shown = demand.has_workload || demand.is_literal;
        let fills_all = !is_shown || assumed_ports.contains(&port) || (is_empty && is_dialled);
        for chain in groups.iter_mut().flat_map(ServerGroup::by_chain_mut) {
            let is_automatic = chain[0].server.tls_mode() == Some(TlsMode::AutoPassthrough);
            if chain[0].is_http() {
                let unrouted = unrouted_hosts(chain, &hosts, fills_all, demand);
                assumptions.extend(route_http(chain, unrouted));
            } else if fills_all && !(is_automatic && has_services) {
                assumptions.extend(route_tcp(&mut chain[0]));
            }
        }
    }
    assumptions
}

fn add_server(traffic: &mut GatewayTraffic, mut gap: Gap, demand: &Demand) {
    let targets = &traffic.target_ports;
    // With the gateway's Service alone, it is still known which port a Service port leads to (X24).
    let is_dialled = demand.connections.iter().any(|connection| connection.port == Some(gap.port));
    if !is_dialled && !targets.values().any(|&target| target == gap.port) {
        gap.port = targets.get(&gap.port).copied().unwrap_or(gap.port);
    }
    let server = BoundServer { server: Cow::Owned(assumed_server(&gap, targets)), routes: Vec::new() };
    traffic.listeners.entry(ListenAddress { port: gap.port, bind: "" }).or_insert(vec![ServerGroup(vec![server])]);
}

fn assumed_server(gap: &Gap, targets: &BTreeMap<u16, u16>) -> Server {
    let mode = match gap.connection.tls {
        Some(Tls::Mtls) => Some(TlsMode::Mutual),
        Some(Tls::Tls) => Some(TlsMode::Simple),
        None if gap.connection.sni.is_some() => Some(TlsMode::Simple),
        _ => None,
    };
    let protocol = match (gap.protocol, mode) {
        (Protocol::Tcp, _) => "TCP",
        (_, Some(_)) => "HTTPS",
        (_, None) => "HTTP",
    };
    let port = targets.iter().find(|(_, target)| **target == gap.port).map_or(gap.port, |(port, _)| *port);
    Server {
        port_name: "https".to_owned(),
        hosts: vec![gap.connection.sni.clone().unwrap_or_else(|| "*".to_owned())],
        tls: mode.map(ServerTls::new),
        ..Server::new("default/gateway".to_owned(), Created::Generated, port, protocol)
    }
}

fn route_tcp(bound: &mut BoundServer) -> Option<Assumption> {
    if !bound.streams().is_empty() {
        return None;
    }
    let hosts: Vec<_> = bound.server.scoped_hosts().map(|(_, host)| host.to_owned()).collect();
    let rule = StreamRoute {
        r#match: vec![StreamMatch { sni_hosts: hosts.clone(), ..StreamMatch::default() }],
        route: vec![Weighted::to(UPSTREAM.to_owned(), None, 0)],
    };
    let source = Arc::new(VirtualService { tcp: vec![rule.clone()], tls: vec![rule], ..VirtualService::default() });
    bound.routes.push(BoundRoutes { source, hosts, is_assumed: true });
    Some(Assumption::TcpRoute { port: bound.server.port })
}

/// Gives each of the hosts a catch-all, on the server at its index.
fn route_http(servers: &mut [BoundServer], unrouted: BTreeMap<String, usize>) -> Vec<Assumption> {
    let route = HttpRoute {
        name: "default".to_owned(),
        route: vec![Weighted::to(UPSTREAM.to_owned(), Some(80), 0)],
        ..HttpRoute::default()
    };
    let source = Arc::new(VirtualService { http: vec![route], ..VirtualService::default() });
    let mut assumptions = Vec::new();
    for (domain, index) in unrouted {
        let bound = &mut servers[index];
        bound.routes.push(BoundRoutes { source: source.clone(), hosts: vec![domain.clone()], is_assumed: true });
        assumptions.push(Assumption::CatchAllRoute { domain, port: bound.server.port });
    }
    assumptions
}

/// The hosts of one chain that get a catch-all, each with the index of its server.
///
/// With `fills_all` that is every host that has no route, and otherwise only those that are dialled.
/// `*` stands in for a dialled host that a server accepts and no other covers.
fn unrouted_hosts(
    servers: &[BoundServer],
    dialled: &[&str],
    fills_all: bool,
    demand: &Demand,
) -> BTreeMap<String, usize> {
    let mut routed = BTreeSet::new();
    let mut unrouted = BTreeMap::new();
    for (index, bound) in servers.iter().enumerate() {
        let mut own = HostIndex::default();
        for host in bound.http_routes().flat_map(|routes| &routes.hosts) {
            own.add(host, ());
            routed.insert(host.as_str());
        }
        let served = bound.server.scoped_hosts().map(|(_, host)| host);
        if bound.server.redirects_to_https() {
            routed.extend(served);
            continue;
        }
        let is_wanted = |served: &&str| fills_all || dialled.iter().any(|host| host_matches(served, host));
        let lacking = served.filter(is_wanted).filter(|served| own.overlapping(served).is_empty());
        unrouted.extend(lacking.map(|host| (host.to_owned(), index)));
    }
    // An assumed host must not collide with one that a patch adds.
    let additions = demand.patches.to(ApplyTo::VirtualHost).filter(|patch| patch.operation == Operation::Add);
    routed.extend(additions.flat_map(|patch| items(&patch.patch.value["domains"])).map(text));

    let is_routed = |host: &str| routed.iter().any(|pattern| host_matches(pattern, host));
    let dialled_in_vain: Vec<_> = dialled.iter().filter(|host| !is_routed(host)).collect();
    unrouted.retain(|served, _| {
        !routed.contains(served.as_str())
            && (fills_all || dialled_in_vain.iter().any(|host| host_matches(served, host)))
    });
    let is_accepted = |host: &str| {
        servers.iter().flat_map(|bound| bound.server.scoped_hosts()).any(|(_, served)| host_matches(served, host))
    };
    if dialled_in_vain.iter().any(|host| is_accepted(host) && !unrouted.keys().any(|served| host_matches(served, host)))
    {
        unrouted.insert("*".to_owned(), 0);
    }
    unrouted
}
