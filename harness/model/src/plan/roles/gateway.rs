//! A gateway's listeners (L1, L2, L9).

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Gap, listener, socket_site, tls_socket};
use crate::config::{Chain, Listener, Role, Tls};
use crate::dialect::Switch;
use crate::manifest::{Context, Protocol, Server, TlsMode, VirtualService, host_matches};
use crate::names::PROXY_PROTOCOL_TYPE;
use crate::plan::builtin::listener_filter;
use crate::plan::chain::{Site, rds};
use crate::plan::clusters::{FILLED_HOST, SAMPLE};
use crate::plan::matching::{Knowledge, ListenerSite};
use crate::plan::patch::Built;
use crate::plan::{Planner, Reach};

pub(super) fn build(planner: &Planner) -> (Vec<Listener>, Vec<Value>) {
    let (proxy, store) = (planner.proxy, &planner.mesh.store);
    let mut gateways = store.gateways_for(&proxy.namespace, &proxy.labels);
    if planner.options.reach == Reach::Sample {
        let (mut others, mut listened) = (0, BTreeSet::new());
        gateways.retain(|gateway| {
            let adds_port =
                gateway.servers.iter().filter(|server| listened.insert((server.port, &server.bind))).count() > 0;
            let is_needed = adds_port || gateway.meta.namespace == proxy.namespace;
            others += usize::from(!is_needed);
            is_needed || others <= SAMPLE
        });
        planner.is_partial.set(others > SAMPLE);
    }
    let targets: BTreeMap<_, _> =
        planner.own_services().flat_map(|s| &s.ports).map(|p| (p.number, planner.target_port(p))).collect();
    let mut ports: BTreeMap<(u16, &str), Vec<&Server>> = BTreeMap::new();
    for server in gateways.iter().flat_map(|gateway| &gateway.servers).filter(|server| server.protocol != Protocol::Udp)
    {
        ports
            .entry((targets.get(&server.port).copied().unwrap_or(server.port), &server.bind))
            .or_default()
            .push(server);
    }
    let knowledge = if ports.is_empty() { Knowledge::Filled } else { Knowledge::Declared };
    let declared: BTreeSet<_> = ports.keys().map(|(port, _)| *port).collect();
    let mut gaps = planner.gaps(Role::Gateway, &declared, &[if planner.dialect().bundled_gateway { 80 } else { 8080 }]);
    // With the gateway's Service alone, it is still known which port a Service port leads to (X24).
    let is_dialled = |port| planner.options.connections.iter().any(|connection| connection.port == Some(port));
    for gap in
        gaps.iter_mut().filter(|gap| !is_dialled(gap.port) && !targets.values().any(|&target| target == gap.port))
    {
        gap.port = targets.get(&gap.port).copied().unwrap_or(gap.port);
    }
    let knowledge = if targets.is_empty() { knowledge } else { Knowledge::Declared };
    let assumed: Vec<_> = gaps.iter().map(|gap| (gap.port, assumed_server(gap, &targets))).collect();
    for (port, server) in &assumed {
        ports.entry((*port, "")).or_insert_with(|| vec![server]);
    }

    let built =
        ports.iter().map(|(&(port, bind), servers)| planner.gateway_listener(port, bind, servers, knowledge)).collect();
    let listeners = planner.patch_listeners(built, Some(Context::Gateway));
    let services = planner
        .visible_services()
        .into_iter()
        .flat_map(|service| service.ports.iter().map(move |port| (service, port.number)));
    (listeners, planner.patch_clusters(planner.outbound_clusters(services), Context::Gateway))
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

impl<'a> Planner<'a> {
    fn gateway_listener(&self, port: u16, bind: &str, servers: &[&Server], knowledge: Knowledge) -> Built {
        let address = if bind.is_empty() { "0.0.0.0" } else { bind };
        let site = socket_site(format!("{address}_{port}"), port, Context::Gateway, knowledge);
        let is_plain_http = |server: &Server| server.protocol.is_http() && server.tls.is_none();
        let mut chains: Vec<Chain> = Vec::new();
        // The oldest server decides whether a port is plain text, and servers that conflict with it are dropped.
        match servers.first() {
            Some(first) if is_plain_http(first) => {
                let plain: Vec<_> = servers.iter().copied().filter(|server| is_plain_http(server)).collect();
                chains.push(self.gateway_http_chain(&site, &plain, json!({}), true));
            }
            Some(first) if first.tls.is_none() => chains.extend(self.gateway_tcp_chains(&site, first)),
            _ => {
                let mut taken = BTreeSet::new();
                for server in servers.iter().filter(|server| server.tls.is_some()) {
                    if server.hosts.iter().any(|host| taken.contains(host)) {
                        continue;
                    }
                    taken.extend(&server.hosts);
                    if server.tls.is_some_and(TlsMode::terminates)
                        && (server.protocol == Protocol::Https || server.protocol.is_http())
                    {
                        let is_first = chains.iter().all(|chain| chain.manager().is_none());
                        chains.push(self.gateway_http_chain(
                            &site,
                            &[server],
                            chain_body(server, &server.hosts, true),
                            is_first,
                        ));
                    } else {
                        chains.extend(self.gateway_tcp_chains(&site, server));
                    }
                }
            }
        }
        let mut built = listener(&site, address, chains);
        let filters = &mut built.listener.listener_filters;
        if self.dialect().optional_proxy_protocol && self.is_on(Switch::ProxyProtocol) {
            let mut inspector = listener_filter("proxy_protocol", PROXY_PROTOCOL_TYPE);
            inspector.body["typed_config"]["allow_requests_without_proxy_protocol"] = true.into();
            filters.insert(0, inspector);
        }
        if self.mesh.config.expects_proxy_protocol() {
            filters.insert(0, listener_filter("proxy_protocol", PROXY_PROTOCOL_TYPE));
        }
        built
    }

    fn gateway_http_chain(&self, listener: &ListenerSite, servers: &[&Server], body: Value, is_first: bool) -> Chain {
        let port = listener.port.unwrap_or_default();
        let protocol = if servers.iter().any(|server| server.protocol == Protocol::GrpcWeb) {
            Protocol::GrpcWeb
        } else {
            Protocol::Http
        };
        let mut site = Site::new(listener, Role::Gateway, body, port, protocol);
        site.has_network_plugins = is_first;
        site.uses_inference_pool =
            servers.iter().flat_map(|server| self.bound_routes(server)).any(|routes| routes.uses_inference_pool);
        self.http_chain(site, rds(&self.gateway_routes(listener, servers)))
    }

    /// One chain, or for passthrough one for each TLS route.
    fn gateway_tcp_chains(&self, listener: &ListenerSite, server: &Server) -> Vec<Chain> {
        let chain = |hosts: &[String], to: Option<&crate::manifest::Weighted>| {
            let cluster = match to {
                Some(to) => self.destination_cluster(&to.destination, server.port),
                None => {
                    self.fill(format!("a TCP route for port {}, which has none", server.port));
                    self.cluster_for(FILLED_HOST, None, "", server.port)
                }
            };
            let mut site =
                Site::new(listener, Role::Gateway, chain_body(server, hosts, false), server.port, server.protocol);
            site.has_network_exchange = server.tls == Some(TlsMode::IstioMutual);
            site.has_policies = server.tls != Some(TlsMode::AutoPassthrough);
            self.tcp_chain(site, &cluster, &cluster)
        };
        let sources = self.bound_routes(server);
        let mut chains = Vec::new();
        if server.tls == Some(TlsMode::Passthrough) {
            let mut taken = BTreeSet::new();
            for route in sources.iter().flat_map(|source| &source.tls) {
                let matches =
                    route.r#match.iter().filter(|matches| matches.port.is_none_or(|only| only == server.port));
                let fresh = matches.filter(|matches| matches.sni_hosts.iter().all(|host| taken.insert(host)));
                chains.extend(fresh.map(|matches| chain(&matches.sni_hosts, route.route.first())));
            }
        }
        if chains.is_empty() {
            let route = sources.iter().flat_map(|source| &source.tcp).find(|route| route.covers(server.port));
            chains.push(chain(&server.hosts, route.and_then(|route| route.route.first())));
        }
        chains
    }

    /// The VirtualServices that attach to a server and share a host with it.
    pub(super) fn bound_routes(&self, server: &Server) -> Vec<&'a VirtualService> {
        let bound = server
            .bindings
            .iter()
            .flat_map(|binding| self.mesh.store.routes_by_gateway.get(binding))
            .map(|routes| &**routes);
        bound.filter(|routes| shared_hosts(server, routes).next().is_some()).collect()
    }
}

/// The narrower of each pair of hosts that overlap.
pub(super) fn shared_hosts<'h>(server: &'h Server, routes: &'h VirtualService) -> impl Iterator<Item = &'h String> {
    let pairs = routes.hosts.iter().flat_map(|routed| server.hosts.iter().map(move |served| (served, routed)));
    pairs.filter_map(|(served, routed)| {
        if host_matches(served, routed) { Some(routed) } else { host_matches(routed, served).then_some(served) }
    })
}

fn chain_body(server: &Server, hosts: &[String], is_http: bool) -> Value {
    let Some(mode) = server.tls else { return json!({}) };
    let mut body = json!({});
    if !hosts.is_empty() && hosts.iter().all(|host| host != "*") {
        body["filter_chain_match"] = json!({"server_names": hosts.iter().collect::<BTreeSet<_>>()});
    }
    if mode.terminates() {
        body["transport_socket"] = tls_socket(matches!(mode, TlsMode::Mutual | TlsMode::IstioMutual), is_http);
    }
    body
}
