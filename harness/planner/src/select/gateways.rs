//! The servers of a gateway proxy, and the routes that attach to each (L1, L9, R12).

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::dialect::Switch;
use chainproof_resources::hosts::{HostIndex, narrower};
use chainproof_resources::{Gateway, Protocol, Semantics, Server, StreamMatch, StreamRoute, TlsMode, VirtualService};
use chainproof_text::sorted_groups;
use itertools::Itertools;

use super::{Knowledge, Reach, servers, services};

pub struct GatewayTraffic<'a> {
    /// By the pod's port and the bind address.
    pub listeners: BTreeMap<(u16, &'a str), Vec<ServerGroup<'a>>>,
    /// The pod's port for each port of the gateway's Service.
    pub target_ports: BTreeMap<u16, u16>,
    pub knowledge: Knowledge,
    /// Those that it has clusters for.
    pub reach: Reach,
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
        let workload = services::workload(mesh, proxy);
        let mut target_ports = BTreeMap::new();
        let translating = services::own(mesh, proxy).filter(|own| !own.labels.contains_key(KEEPS_GATEWAY_PORTS));
        for port in translating.flat_map(|service| &service.ports) {
            if let Some(target) = services::target_port(workload, port) {
                target_ports.entry(port.number).or_insert(target);
            }
        }
        let (mut on_ports, mut seen) = (Vec::new(), HashSet::new());
        for gateway in gateways(mesh, proxy) {
            for server in gateway.servers.iter().filter(|server| server.protocol != Protocol::Udp) {
                let port = pod_port(mesh, proxy, gateway, server.port, &target_ports);
                // A Gateway with several Services is here once for each.
                let is_new =
                    |port: &u16| gateway.service.is_none() || seen.insert((*port, &server.gateway, server.port));
                on_ports.extend(port.filter(is_new).map(|port| (port, server)));
            }
        }
        let knowledge = Knowledge::declared_if(!on_ports.is_empty() || !target_ports.is_empty());
        let mut binder = Binder { mesh, namespace: &proxy.namespace, by_gateway: HashMap::new() };
        let mut listeners: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for group in servers::merge(on_ports) {
            let bound = group.servers.into_iter().map(|server| binder.bind(server)).collect();
            let bind = if group.bind == "0.0.0.0" { "" } else { group.bind };
            listeners.entry((group.port, bind)).or_default().push(ServerGroup(bound));
        }
        Self { listeners, target_ports, knowledge, reach }
    }

    pub fn servers(&self) -> impl Iterator<Item = &BoundServer<'a>> {
        self.listeners.values().flatten().flat_map(|group| &group.0)
    }
}

/// On a Service, it keeps Istio's Gateways from following the Service's ports to their targets.
const KEEPS_GATEWAY_PORTS: &str = "experimental.istio.io/disable-gateway-port-translation";

/// L9.
fn gateways<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Vec<&'a Gateway> {
    let mut gateways = mesh.store.gateways_for(&proxy.namespace, &proxy.labels);
    let is_managed = |gateway: &&Gateway| {
        !gateway.servers.is_empty() && gateway.service.as_ref().is_some_and(|service| service.is_managed)
    };
    let plane = &mesh.control_plane;
    let is_strict = plane.dialect.routing.strict_gateway_merging && plane.is_on(Switch::StrictGatewayMerging);
    if plane.is_on(Switch::ScopeGatewayToNamespace) || (is_strict && gateways.iter().any(is_managed)) {
        gateways.retain(|gateway| gateway.service.is_some() || gateway.meta.namespace == proxy.namespace);
    }
    gateways
}

/// A Gateway API listener has none if its Service lacks the port (L1).
fn pod_port(mesh: &Mesh, proxy: &Proxy, gateway: &Gateway, port: u16, targets: &BTreeMap<u16, u16>) -> Option<u16> {
    let Some(host) = gateway.service.as_ref().and_then(|service| service.host.as_ref()) else {
        return Some(targets.get(&port).copied().unwrap_or(port));
    };
    let named = mesh.store.services_by_host.get(host).iter().filter(|service| service.namespace == proxy.namespace);
    let declared = named.flat_map(|service| &service.ports).find(|declared| declared.number == port)?;
    services::target_port(services::workload(mesh, proxy), declared)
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
                source.hosts.iter().for_each(|host| index.add(host, (host.as_str(), position)));
            }
            index
        });
        // By the order in which the proxy reads them.
        let mut shared = Vec::new();
        for (only_namespace, served) in server.scoped_hosts() {
            for &(routed, position) in index.overlapping(served) {
                let source = &attached[position];
                let is_allowed = only_namespace.is_none_or(|only| only == source.namespace);
                if let Some(reach) = source.reach(self.namespace).filter(|_| is_allowed) {
                    shared.push(((reach, position), narrower(served, routed)));
                }
            }
        }
        let routes = sorted_groups(shared).into_iter().map(|((_, position), hosts)| {
            let hosts = hosts.into_iter().flatten().sorted().dedup().map(str::to_ascii_lowercase).collect();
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

    /// For passthrough, one for each match of each TLS rule. Otherwise the first TCP rule that applies (R12).
    pub fn streams(&self) -> Vec<Stream<'_>> {
        let server = &*self.server;
        let applies = |entry: &StreamMatch| {
            entry.covers(server.port) && (entry.gateways.is_empty() || entry.gateways.contains(&server.gateway))
        };
        let is_automatic = server.tls_mode() == Some(TlsMode::AutoPassthrough);
        let sources =
            self.routes.iter().filter(|routes| routes.is_assumed || !is_automatic).map(|routes| &*routes.source);
        if server.tls_mode().is_some_and(|mode| !mode.terminates()) {
            let rules = sources.flat_map(|source| source.tls.iter().map(move |rule| (source, rule)));
            let streams = rules.filter(|(_, rule)| !rule.route.is_empty()).flat_map(|(source, rule)| {
                let entries = rule.r#match.iter().filter(|entry| applies(entry));
                entries.map(move |entry| Stream { sni_hosts: Some(&entry.sni_hosts), source, rule })
            });
            return streams.collect();
        }
        let mut streams = sources.flat_map(|source| {
            // A TLSRoute can follow termination. The TLS rules of Istio's own API cannot.
            let tls_rules = source.tls.iter().filter(|_| source.semantics == Semantics::GatewayApi);
            source.tcp.iter().chain(tls_rules).map(move |rule| Stream { sni_hosts: None, source, rule })
        });
        let is_usable = |rule: &StreamRoute| {
            !rule.route.is_empty() && (rule.r#match.is_empty() || rule.r#match.iter().any(applies))
        };
        streams.find(|stream| is_usable(stream.rule)).into_iter().collect()
    }
}
