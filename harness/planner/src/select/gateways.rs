//! The servers of a gateway proxy, and the routes that attach to each (L1, L9, R12).

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::dialect::Switch;
use chainproof_resources::hosts::{HostIndex, narrower};
use chainproof_resources::{
    Gateway, Kind, Protocol, Semantics, Server, ServicePort, StreamMatch, StreamRoute, TlsMode, VirtualService,
};

use itertools::Itertools;

use super::servers::{self, DropCause, Dropped, OnPort};
use super::{Knowledge, Reach, services};

pub struct GatewayTraffic<'a> {
    pub listeners: BTreeMap<ListenAddress<'a>, Vec<ServerGroup<'a>>>,
    pub dropped: Vec<Dropped<'a>>,
    /// The pod's port for each port of the gateway's Service.
    pub target_ports: BTreeMap<u16, u16>,
    pub knowledge: Knowledge,
    /// Those that it has clusters for.
    pub reach: Reach,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ListenAddress<'a> {
    /// The pod's port.
    pub port: u16,
    /// Empty for every address.
    pub bind: &'a str,
}

/// The servers of one protocol on a listener, from oldest to newest. Never empty.
pub struct ServerGroup<'a>(pub Vec<BoundServer<'a>>);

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

/// A TCP chain that a server asks for.
pub struct Stream<'a> {
    /// `None` for the server's own.
    pub sni_hosts: Option<&'a [String]>,
    pub source: &'a VirtualService,
    pub rule: &'a StreamRoute,
}

impl<'a> GatewayTraffic<'a> {
    pub(super) fn select(mesh: &'a Mesh, proxy: &Proxy, reach: Reach) -> Self {
        let target_ports = target_ports(mesh, proxy);
        let mut dropped = Vec::new();
        let on_ports = servers_on_ports(mesh, proxy, &target_ports, &mut dropped);
        let knowledge = Knowledge::declared_if(!on_ports.is_empty() || !target_ports.is_empty());
        let mut binder = Binder { mesh, namespace: &proxy.namespace, by_gateway: HashMap::new() };
        let mut listeners: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for group in servers::merge(on_ports, &mut dropped) {
            let bound = group.servers.into_iter().map(|server| binder.bind(server)).collect();
            let bind = if group.bind == "0.0.0.0" { "" } else { group.bind };
            listeners.entry(ListenAddress { port: group.port, bind }).or_default().push(ServerGroup(bound));
        }
        Self { listeners, dropped, target_ports, knowledge, reach }
    }

    pub fn servers(&self) -> impl Iterator<Item = &BoundServer<'a>> {
        self.listeners.values().flatten().flat_map(|group| &group.0)
    }
}

/// On a Service, it keeps Istio's Gateways from following the Service's ports to their targets.
const KEEPS_GATEWAY_PORTS: &str = "experimental.istio.io/disable-gateway-port-translation";

/// Where each port of the proxy's Services leads. The oldest Service with a port decides.
fn target_ports(mesh: &Mesh, proxy: &Proxy) -> BTreeMap<u16, u16> {
    let workload = services::workload(mesh, proxy);
    let mut targets = BTreeMap::new();
    let translating = services::own(mesh, proxy).filter(|own| !own.labels.contains_key(KEEPS_GATEWAY_PORTS));
    for port in translating.flat_map(|service| &service.ports) {
        if let Some(target) = services::target_port(workload, port) {
            targets.entry(port.number).or_insert(target);
        }
    }
    targets
}

/// The servers of a gateway proxy, each with the port of the pod that it listens on.
pub fn gateway_servers<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Vec<OnPort<'a>> {
    servers_on_ports(mesh, proxy, &target_ports(mesh, proxy), &mut Vec::new())
}

fn servers_on_ports<'a>(
    mesh: &'a Mesh,
    proxy: &Proxy,
    target_ports: &BTreeMap<u16, u16>,
    dropped: &mut Vec<Dropped<'a>>,
) -> Vec<OnPort<'a>> {
    let mut on_ports = Vec::new();
    let mut seen = HashSet::new();
    for gateway in gateways(mesh, proxy) {
        for server in gateway.servers.iter().filter(|server| server.protocol != Protocol::Udp) {
            let Some(port) = pod_port(mesh, proxy, gateway, server.port, target_ports) else {
                if service_port(mesh, proxy, gateway, server.port).is_none() {
                    dropped.push(Dropped { server, cause: DropCause::NotInService });
                }
                continue;
            };
            // Without the proxy's Service, the pod's port is only a guess.
            if !proxy.may_bind(port) && !target_ports.is_empty() {
                dropped.push(Dropped { server, cause: DropCause::Privileged { port } });
                continue;
            }
            // A Gateway with several Services is here once for each.
            if gateway.service.is_none() || seen.insert((port, &server.gateway, server.port)) {
                on_ports.push(OnPort { port, server });
            }
        }
    }
    on_ports
}

/// The Gateways that select the proxy. Two switches keep out Istio's Gateways of other namespaces (L9).
fn gateways<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Vec<&'a Gateway> {
    let mut gateways = mesh.store.gateways_for(&proxy.namespace, &proxy.labels);
    let is_managed = |gateway: &&Gateway| {
        !gateway.servers.is_empty() && gateway.service.as_ref().is_some_and(|service| service.is_managed)
    };
    let plane = &mesh.control_plane;
    let is_strict = plane.dialect.routing.strict_gateway_merging && plane.is_on(Switch::StrictGatewayMerging);
    if plane.is_on(Switch::ScopeGatewayToNamespace) || (is_strict && gateways.iter().any(is_managed)) {
        gateways.retain(|gateway| {
            let home = if gateway.meta.kind == Kind::Ingress { &mesh.root_namespace } else { &gateway.meta.namespace };
            gateway.service.is_some() || *home == proxy.namespace
        });
    }
    gateways
}

/// The pod's port for a server's. A Gateway API listener has none if its Service lacks the port (L1).
fn pod_port(mesh: &Mesh, proxy: &Proxy, gateway: &Gateway, port: u16, targets: &BTreeMap<u16, u16>) -> Option<u16> {
    if gateway.service.as_ref().is_none_or(|service| service.host.is_none()) {
        return Some(targets.get(&port).copied().unwrap_or(port));
    }
    services::target_port(services::workload(mesh, proxy), service_port(mesh, proxy, gateway, port)?)
}

/// That port of the Service which a Gateway API Gateway names.
fn service_port<'a>(mesh: &'a Mesh, proxy: &Proxy, gateway: &Gateway, port: u16) -> Option<&'a ServicePort> {
    let host = gateway.service.as_ref()?.host.as_ref()?;
    let named = mesh.store.services_by_host.get(host).iter().filter(|service| service.namespace == proxy.namespace);
    named.flat_map(|service| &service.ports).find(|declared| declared.number == port)
}

/// Finds a server's VirtualServices by host, so that a Gateway with many of both takes linear time.
struct Binder<'a, 'p> {
    mesh: &'a Mesh,
    namespace: &'p str,
    /// The hosts of each Gateway's VirtualServices, with their positions among those.
    by_gateway: HashMap<&'a str, HostIndex<(&'a str, usize)>>,
}

impl<'a> Binder<'a, '_> {
    fn bind(&mut self, server: &'a Server) -> BoundServer<'a> {
        let attached = self.mesh.store.routes_by_gateway.get(&server.gateway);
        let index = self.by_gateway.entry(&server.gateway).or_insert_with(|| {
            let mut index = HostIndex::default();
            for (position, source) in attached.iter().enumerate() {
                for host in &source.hosts {
                    index.add(host, (host.as_str(), position));
                }
            }
            index
        });
        // The hosts that each VirtualService shares with the server, in the order in which the proxy reads them.
        let mut shared: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (only_namespace, served) in server.scoped_hosts() {
            for &(routed, position) in index.overlapping(served) {
                let source = &attached[position];
                if only_namespace.is_some_and(|only| only != source.namespace) {
                    continue;
                }
                if let Some(reach) = source.reach(self.namespace) {
                    shared.entry((reach, position)).or_default().extend(narrower(served, routed));
                }
            }
        }
        let routes = shared.into_iter().map(|((_, position), hosts)| {
            let hosts = hosts.into_iter().sorted().dedup().map(str::to_ascii_lowercase).collect();
            BoundRoutes { source: attached[position].clone(), hosts, is_assumed: false }
        });
        BoundServer { server: Cow::Borrowed(server), routes: routes.collect() }
    }
}

impl<'a> ServerGroup<'a> {
    /// How many servers go into each of its chains: plain HTTP servers share one.
    fn chain_size(&self) -> usize {
        if self.0[0].server.protocol.is_http() { self.0.len() } else { 1 }
    }

    pub fn by_chain(&self) -> impl Iterator<Item = &[BoundServer<'a>]> {
        self.0.chunks(self.chain_size())
    }

    pub fn by_chain_mut(&mut self) -> impl Iterator<Item = &mut [BoundServer<'a>]> {
        let size = self.chain_size();
        self.0.chunks_mut(size)
    }
}

impl BoundServer<'_> {
    pub fn is_http(&self) -> bool {
        self.server.protocol.is_http() || (self.server.serves_http() && self.server.tls.is_some())
    }

    pub fn http_routes(&self) -> impl Iterator<Item = &BoundRoutes> {
        self.routes.iter().filter(|routes| !routes.source.http.is_empty())
    }

    /// The TCP chains that the server's routes ask for (R12).
    pub fn streams(&self) -> Vec<Stream<'_>> {
        if self.server.tls_mode().is_some_and(|mode| !mode.terminates()) {
            self.passthrough_streams()
        } else {
            self.first_tcp_stream().into_iter().collect()
        }
    }

    /// One for each match of each TLS rule.
    fn passthrough_streams(&self) -> Vec<Stream<'_>> {
        let mut streams = Vec::new();
        for source in self.stream_sources() {
            for rule in source.tls.iter().filter(|rule| !rule.route.is_empty()) {
                for entry in rule.r#match.iter().filter(|entry| self.meets(entry)) {
                    streams.push(Stream { sni_hosts: Some(&entry.sni_hosts), source, rule });
                }
            }
        }
        streams
    }

    fn first_tcp_stream(&self) -> Option<Stream<'_>> {
        let is_usable = |rule: &&StreamRoute| {
            !rule.route.is_empty() && (rule.r#match.is_empty() || rule.r#match.iter().any(|entry| self.meets(entry)))
        };
        self.stream_sources().find_map(|source| {
            // A TLSRoute can follow termination. The TLS rules of Istio's own API cannot.
            let tls_rules = if source.semantics == Semantics::GatewayApi { source.tls.as_slice() } else { &[] };
            let rule = source.tcp.iter().chain(tls_rules).find(is_usable)?;
            Some(Stream { sni_hosts: None, source, rule })
        })
    }

    /// An AUTO_PASSTHROUGH server ignores the input's VirtualServices.
    fn stream_sources(&self) -> impl Iterator<Item = &VirtualService> {
        let is_automatic = self.server.tls_mode() == Some(TlsMode::AutoPassthrough);
        self.routes.iter().filter(move |routes| routes.is_assumed || !is_automatic).map(|routes| &*routes.source)
    }

    fn meets(&self, entry: &StreamMatch) -> bool {
        entry.covers(self.server.port) && (entry.gateways.is_empty() || entry.gateways.contains(&self.server.gateway))
    }
}
