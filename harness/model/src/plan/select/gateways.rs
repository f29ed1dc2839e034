//! Merges the Gateways that select a proxy, and binds routes to their servers (L1, L2, L9).

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Knowledge;
use super::services::{self, SAMPLE};
use crate::manifest::{Destination, Gateway, Mesh, Protocol, Server, Service, TlsMode, VirtualService, host_matches};
use crate::plan::{Coverage, Proxy};

pub struct GatewayTraffic<'a> {
    /// By the pod's port and the bind address. Each list is from oldest to newest, without conflicts.
    pub listeners: BTreeMap<(u16, &'a str), Vec<BoundServer<'a>>>,
    /// The pod's port for each port of the gateway's Service.
    pub target_ports: BTreeMap<u16, u16>,
    pub knowledge: Knowledge,
    /// Those that it has clusters for.
    pub services: Vec<Arc<Service>>,
    /// Whether sampling left out Gateways.
    pub is_partial: bool,
}

pub struct BoundServer<'a> {
    pub server: Cow<'a, Server>,
    pub routes: Vec<BoundRoutes>,
}

/// A VirtualService that attaches to a server.
pub struct BoundRoutes {
    pub source: Arc<VirtualService>,
    /// The hosts that the two share. Never empty.
    pub hosts: Vec<String>,
    pub is_assumed: bool,
}

impl<'a> GatewayTraffic<'a> {
    pub(super) fn select(mesh: &'a Mesh, proxy: &Proxy, services: Vec<Arc<Service>>, coverage: Coverage) -> Self {
        let mut gateways = mesh.store.gateways_for(&proxy.namespace, &proxy.labels);
        let is_partial = coverage == Coverage::Sample && sample(&mut gateways, proxy);
        let service_ports = services::own(mesh, proxy).flat_map(|service| &service.ports);
        let target_ports: BTreeMap<_, _> =
            service_ports.map(|port| (port.number, services::target_port(mesh, proxy, port))).collect();
        let mut by_socket: BTreeMap<(u16, &str), Vec<&Server>> = BTreeMap::new();
        let servers = gateways.iter().flat_map(|gateway| &gateway.servers);
        for server in servers.filter(|server| server.protocol != Protocol::Udp) {
            let port = target_ports.get(&server.port).copied().unwrap_or(server.port);
            by_socket.entry((port, &server.bind)).or_default().push(server);
        }
        let bind_all = |servers| without_conflicts(servers).into_iter().map(|server| bind(mesh, server)).collect();
        Self {
            knowledge: Knowledge::declared_if(!by_socket.is_empty() || !target_ports.is_empty()),
            listeners: by_socket.into_iter().map(|(socket, servers)| (socket, bind_all(servers))).collect(),
            target_ports,
            services,
            is_partial,
        }
    }
}

/// Keeps the proxy's own Gateways, those that add a port, and a few more. Says whether any went.
fn sample(gateways: &mut Vec<&Gateway>, proxy: &Proxy) -> bool {
    let (mut others, mut listened) = (0, BTreeSet::new());
    gateways.retain(|gateway| {
        let new_ports = gateway.servers.iter().filter(|server| listened.insert((server.port, &server.bind))).count();
        let is_needed = new_ports > 0 || gateway.meta.namespace == proxy.namespace;
        others += usize::from(!is_needed);
        is_needed || others <= SAMPLE
    });
    others > SAMPLE
}

fn is_plain_http(server: &Server) -> bool {
    server.protocol.is_http() && server.tls.is_none()
}

/// The oldest server decides whether a port is plain text, and servers that conflict with it are dropped.
fn without_conflicts(mut servers: Vec<&Server>) -> Vec<&Server> {
    match servers.first() {
        Some(first) if is_plain_http(first) => servers.retain(|server| is_plain_http(server)),
        Some(first) if first.tls.is_none() => servers.truncate(1),
        _ => {
            let mut taken = BTreeSet::new();
            servers.retain(|server| {
                let stays = server.tls.is_some() && server.hosts.iter().all(|host| !taken.contains(host));
                if stays {
                    taken.extend(&server.hosts);
                }
                stays
            });
        }
    }
    servers
}

fn bind<'a>(mesh: &Mesh, server: &'a Server) -> BoundServer<'a> {
    let attached = server.bindings.iter().flat_map(|binding| mesh.store.routes_by_gateway.get(binding));
    let with_hosts = attached.map(|source| BoundRoutes {
        source: source.clone(),
        hosts: shared_hosts(server, source),
        is_assumed: false,
    });
    BoundServer {
        server: Cow::Borrowed(server),
        routes: with_hosts.filter(|routes| !routes.hosts.is_empty()).collect(),
    }
}

/// The narrower of each pair of hosts that overlap.
fn shared_hosts(server: &Server, routes: &VirtualService) -> Vec<String> {
    let pairs = routes.hosts.iter().flat_map(|routed| server.hosts.iter().map(move |served| (served, routed)));
    let narrower = pairs.filter_map(|(served, routed)| {
        if host_matches(served, routed) { Some(routed) } else { host_matches(routed, served).then_some(served) }
    });
    narrower.cloned().collect()
}

impl BoundServer<'_> {
    /// Plain HTTP servers share one chain, and every other server has its own.
    pub fn by_chain(servers: &[Self]) -> impl Iterator<Item = &[Self]> {
        servers.chunk_by(|a, b| is_plain_http(&a.server) && is_plain_http(&b.server))
    }

    pub fn is_http(&self) -> bool {
        let Server { protocol, tls, .. } = *self.server;
        let speaks_http = protocol == Protocol::Https || protocol.is_http();
        is_plain_http(&self.server) || (speaks_http && tls.is_some_and(TlsMode::terminates))
    }

    pub fn http_routes(&self) -> impl Iterator<Item = &BoundRoutes> {
        self.routes.iter().filter(|routes| !routes.source.http.is_empty())
    }

    /// The hosts and the destination of each TCP chain: one, or for passthrough one for each TLS route.
    pub fn streams(&self) -> Vec<(&[String], &Destination)> {
        let port = self.server.port;
        let sources = || self.routes.iter().map(|routes| &routes.source);
        let mut streams = Vec::new();
        if self.server.tls == Some(TlsMode::Passthrough) {
            let mut taken = BTreeSet::new();
            for route in sources().flat_map(|source| &source.tls) {
                let Some(to) = route.route.first() else { continue };
                let on_port = route.r#match.iter().filter(|matches| matches.port.is_none_or(|only| only == port));
                let fresh = on_port.filter(|matches| matches.sni_hosts.iter().all(|host| taken.insert(host)));
                streams.extend(fresh.map(|matches| (matches.sni_hosts.as_slice(), &to.destination)));
            }
        }
        if streams.is_empty() {
            let mut covering = sources().flat_map(|source| &source.tcp).filter(|route| route.covers(port));
            let to = covering.find_map(|route| route.route.first());
            streams.extend(to.map(|to| (self.server.hosts.as_slice(), &to.destination)));
        }
        streams
    }
}
