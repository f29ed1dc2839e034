//! A gateway's missing servers and routes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chainproof_xds::proto::{items, text};

use super::ports::{Gap, Wanted};
use super::{Assumption, listeners};
use crate::config::{Role, Tls};
use crate::manifest::{
    ApplyTo, HttpRoute, Mesh, Operation, Server, StreamRoute, TlsMode, VirtualService, Weighted, host_matches,
};
use crate::plan::select::{BoundRoutes, BoundServer, GatewayTraffic};

/// Where an assumed route leads.
const UPSTREAM: &str = "upstream.default.svc.cluster.local";

pub fn complete(traffic: &mut GatewayTraffic, mesh: &Mesh, wanted: &Wanted) -> Vec<Assumption> {
    let declared = traffic.listeners.keys().map(|(port, _)| *port).collect();
    let usual = if mesh.control_plane.dialect.bundled_gateway { 80 } else { 8080 };
    let gaps = wanted.gaps(Role::Gateway, &declared, usual);
    let mut assumptions = listeners(&gaps);
    let targets = &traffic.target_ports;
    for mut gap in gaps {
        // With the gateway's Service alone, it is still known which port a Service port leads to (X24).
        let is_dialled = wanted.connections.iter().any(|connection| connection.port == Some(gap.port));
        if !is_dialled && !targets.values().any(|&target| target == gap.port) {
            gap.port = targets.get(&gap.port).copied().unwrap_or(gap.port);
        }
        let server = BoundServer { server: Cow::Owned(assumed_server(&gap, targets)), routes: Vec::new() };
        traffic.listeners.entry((gap.port, "")).or_insert(vec![server]);
    }
    for (&(port, _), servers) in &mut traffic.listeners {
        let lengths: Vec<_> = BoundServer::by_chain(servers).map(<[_]>::len).collect();
        let mut rest = servers.as_mut_slice();
        for length in lengths {
            let chain;
            (chain, rest) = rest.split_at_mut(length);
            if chain[0].is_http() {
                assumptions.extend(route_http(chain, port, wanted));
            } else {
                assumptions.extend(route_tcp(&mut chain[0]));
            }
        }
    }
    assumptions
}

fn assumed_server(gap: &Gap, targets: &BTreeMap<u16, u16>) -> Server {
    let tls = match gap.connection.tls {
        Some(Tls::Mtls) => Some(TlsMode::Mutual),
        Some(Tls::Tls) => Some(TlsMode::Simple),
        None if gap.connection.sni.is_some() => Some(TlsMode::Simple),
        _ => None,
    };
    Server {
        port: targets.iter().find(|(_, target)| **target == gap.port).map_or(gap.port, |(port, _)| *port),
        port_name: "https".to_owned(),
        protocol: gap.protocol,
        bind: String::new(),
        hosts: vec![gap.connection.sni.clone().unwrap_or_else(|| "*".to_owned())],
        tls,
        gateway: "gateway.default".to_owned(),
        bindings: Vec::new(),
    }
}

fn route_tcp(bound: &mut BoundServer) -> Option<Assumption> {
    if !bound.streams().is_empty() {
        return None;
    }
    let route = StreamRoute { r#match: Vec::new(), route: vec![Weighted::to(UPSTREAM.to_owned(), None, 0)] };
    let source = Arc::new(VirtualService { tcp: vec![route], ..VirtualService::default() });
    bound.routes.push(BoundRoutes { source, hosts: bound.server.hosts.clone(), is_assumed: true });
    Some(Assumption::TcpRoute { port: bound.server.port })
}

/// Gives each host of one chain that has no route a catch-all.
fn route_http(servers: &mut [BoundServer], listener_port: u16, wanted: &Wanted) -> Vec<Assumption> {
    let route = HttpRoute {
        name: "default".to_owned(),
        route: vec![Weighted::to(UPSTREAM.to_owned(), Some(80), 0)],
        ..HttpRoute::default()
    };
    let source = Arc::new(VirtualService { http: vec![route], ..VirtualService::default() });
    let mut assumptions = Vec::new();
    for (domain, index) in unrouted_hosts(servers, listener_port, wanted) {
        let bound = &mut servers[index];
        bound.routes.push(BoundRoutes { source: source.clone(), hosts: vec![domain.clone()], is_assumed: true });
        assumptions.push(Assumption::CatchAllRoute { domain, port: bound.server.port });
    }
    assumptions
}

/// Each with the index of its server. `*` stands in for a dialled host that a server accepts and no other covers.
fn unrouted_hosts(servers: &[BoundServer], listener_port: u16, wanted: &Wanted) -> BTreeMap<String, usize> {
    let mut routed = BTreeSet::new();
    let mut unrouted = BTreeMap::new();
    for (index, bound) in servers.iter().enumerate() {
        let hosts: Vec<_> = bound.http_routes().flat_map(|routes| &routes.hosts).map(String::as_str).collect();
        let lacks_routes = |served: &&String| !hosts.iter().any(|host| host_matches(served, host));
        unrouted.extend(bound.server.hosts.iter().filter(lacks_routes).map(|host| (host.clone(), index)));
        routed.extend(hosts);
    }
    // An assumed host must not collide with one that a patch adds.
    let additions = wanted.patches.to(ApplyTo::VirtualHost).filter(|patch| patch.operation == Operation::Add);
    routed.extend(additions.flat_map(|patch| items(&patch.patch.value["domains"])).map(text));

    let is_accepted =
        |host: &str| servers.iter().flat_map(|bound| &bound.server.hosts).any(|pattern| host_matches(pattern, host));
    let is_covered = |host: &str| {
        routed.iter().copied().chain(unrouted.keys().map(String::as_str)).any(|pattern| host_matches(pattern, host))
    };
    let on_port = wanted.connections.iter().filter(|dialled| dialled.port.is_none_or(|port| port == listener_port));
    if on_port.filter_map(|dialled| dialled.hostname()).any(|host| is_accepted(host) && !is_covered(host)) {
        unrouted.insert("*".to_owned(), 0);
    }
    unrouted.retain(|host, _| !routed.contains(host.as_str()));
    unrouted
}
