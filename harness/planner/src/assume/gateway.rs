//! A gateway's missing servers and routes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chainproof_mesh::{Mesh, Role, Topic};
use chainproof_resources::{
    ApplyTo, Created, HttpRoute, Operation, Protocol, Server, ServerTls, StreamMatch, StreamRoute, TlsMode,
    VirtualService, Weighted,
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
    let has_listeners = !traffic.listeners.is_empty()
        || mesh.speaks_of(Topic::GatewaysOf(demand.proxy))
        || (demand.has_workload && mesh.speaks_of(Topic::Gateways));
    if has_listeners {
        return if mesh.speaks_of(Topic::GatewayRoutes) { Vec::new() } else { add_routes(traffic, demand) };
    }
    let usual = if mesh.control_plane.dialect.bundled_gateway { mesh.install.higress.http_port() } else { 8080 };
    let gaps = demand.gaps(Role::Gateway, &BTreeSet::new(), usual);
    let mut assumptions = listeners(&gaps);
    for gap in gaps {
        add_server(traffic, gap, demand);
    }
    // No route of the input attaches to an assumed server.
    assumptions.extend(add_routes(traffic, demand));
    assumptions
}

/// Gives each server a route for all that it accepts.
fn add_routes(traffic: &mut GatewayTraffic, demand: &Demand) -> Vec<Assumption> {
    let mut assumptions = Vec::new();
    let has_services = !traffic.reach.scope.services().is_empty();
    for chain in traffic.listeners.values_mut().flatten().flat_map(ServerGroup::by_chain_mut) {
        let is_automatic = chain[0].server.tls_mode() == Some(TlsMode::AutoPassthrough);
        if chain[0].is_http() {
            let unrouted = unrouted_hosts(chain, demand);
            assumptions.extend(route_http(chain, unrouted));
        } else if !(is_automatic && has_services) {
            assumptions.push(route_tcp(&mut chain[0]));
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

fn route_tcp(bound: &mut BoundServer) -> Assumption {
    let hosts: Vec<_> = bound.server.scoped_hosts().map(|(_, host)| host.to_owned()).collect();
    let rule = StreamRoute {
        r#match: vec![StreamMatch { sni_hosts: hosts.clone(), ..StreamMatch::default() }],
        route: vec![Weighted::to(UPSTREAM.to_owned(), None, 0)],
    };
    let source = Arc::new(VirtualService { tcp: vec![rule.clone()], tls: vec![rule], ..VirtualService::default() });
    bound.routes.push(BoundRoutes { source, hosts, is_assumed: true });
    Assumption::TcpRoute { port: bound.server.port }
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

/// The hosts of one chain that neither a redirect nor a patch takes, each with the index of its server.
fn unrouted_hosts(servers: &[BoundServer], demand: &Demand) -> BTreeMap<String, usize> {
    let additions = demand.patches.to(ApplyTo::VirtualHost).filter(|patch| patch.operation == Operation::Add);
    let mut taken: BTreeSet<_> = additions.flat_map(|patch| items(&patch.patch.value["domains"])).map(text).collect();
    let mut unrouted = BTreeMap::new();
    for (index, bound) in servers.iter().enumerate() {
        let served = bound.server.scoped_hosts().map(|(_, host)| host);
        if bound.server.redirects_to_https() {
            taken.extend(served);
        } else {
            unrouted.extend(served.map(|host| (host.to_owned(), index)));
        }
    }
    unrouted.retain(|host, _| !taken.contains(host.as_str()));
    unrouted
}
