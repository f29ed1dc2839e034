//! A gateway's listeners (L1, L2, R12, R13).

mod hosts;
mod routes;
mod scoped_routes;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use chainproof_mesh::Role;
use chainproof_resources::dialect::Switch;
use chainproof_resources::names::PROXY_PROTOCOL_TYPE;
use chainproof_resources::{
    ClientCertDetails, Context, Destination, GatewayTopology, Mode, Protocol, Server, Service, ServicePort, TargetKind,
    TlsMode, host_matches,
};
use chainproof_xds::proto::take;
use serde_json::{Value, json};

use super::builtin::listener_filter;
use super::chain::{http_chain, rds, tcp_chain};
use super::clusters::{self, destination_cluster};
use super::listener::{MESH_ANY, balance_if, bare_listener, limit_accepts, socket_site, tls_inspector};
use super::site::ChainSite;
use super::stream::Forwarding;
use super::telemetry::{self, Logged};
use super::{Generated, ListenerBatch, ListenerSite, downstream_tls, manager};
use crate::config::{Chain, Filter, Wire};
use crate::select::{
    BoundServer, GatewayTraffic, ListenAddress, Selection, ServerGroup, Stream, TakenHosts, route_name,
};

/// What all the chains of one gateway depend on.
struct Gateway<'a> {
    selection: &'a Selection<'a>,
    traffic: &'a GatewayTraffic<'a>,
    topology: &'a GatewayTopology,
    uses_inference_pool: bool,
}

/// The chains of one listener.
struct Chains {
    chains: Vec<Chain>,
    /// Whether any of them is for TLS.
    has_tls: bool,
}

pub fn generate(selection: &Selection, traffic: &GatewayTraffic, generated: &mut Generated) {
    let topology = &selection.proxy_config.gateway_topology;
    let mut attached = traffic.servers().flat_map(|bound| &bound.routes);
    let uses_inference_pool = attached.any(|routes| routes.source.uses_inference_pool);
    let gateway = Gateway { selection, traffic, topology, uses_inference_pool };
    let mut listeners = Vec::new();
    for (&ListenAddress { port, bind }, groups) in &traffic.listeners {
        let address = if bind.is_empty() { "0.0.0.0" } else { bind };
        let site = socket_site(format!("{address}_{port}"), port, Context::Gateway, traffic.knowledge);
        let Chains { chains, has_tls } = gateway.chains(&site, groups);
        if !chains.is_empty() {
            let mut sited = bare_listener(&site, address, chains);
            sited.listener.listener_filters = gateway.listener_filters(has_tls);
            gateway.add_limits(&mut sited.listener.body);
            telemetry::add_logs(&mut sited.listener.body, selection, Mode::Client, Logged::Listener);
            listeners.push(sited);
        }
    }
    generated.listeners.push(ListenerBatch { listeners, adds: Some(Context::Gateway) });
    generated.routes.extend(routes::generate(selection, traffic));

    let has_auto_passthrough = traffic.servers().any(|bound| bound.server.tls_mode() == Some(TlsMode::AutoPassthrough));
    clusters::of_gateway(selection, &traffic.reach, has_auto_passthrough, generated);
}

impl Gateway<'_> {
    fn chains<'g>(&self, listener: &ListenerSite, groups: &'g [ServerGroup<'g>]) -> Chains {
        let mut chains = Vec::new();
        let mut has_tls = false;
        let mut passed_through = TakenHosts::default();
        for group in groups {
            // The first HTTP chain of a group uses up the network plugins.
            let mut has_network_plugins = true;
            for servers in group.by_chain() {
                let bound = &servers[0];
                let before = chains.len();
                if bound.is_http() {
                    chains.push(self.http_chain(listener, bound, has_network_plugins));
                    has_network_plugins = false;
                } else {
                    // A server name goes to the first chain that asks for it.
                    let is_free =
                        |stream: &Stream<'g>| stream.sni_hosts.is_none_or(|hosts| passed_through.claim(0, "", hosts));
                    let streams: Vec<_> = bound.streams().into_iter().filter(is_free).collect();
                    chains.extend(streams.iter().map(|stream| self.tcp_chain(listener, &bound.server, stream)));
                    chains.extend(self.automatic_chains(listener, &bound.server));
                }
                has_tls |= chains.len() > before && bound.server.tls_mode().is_some();
            }
        }
        for chain in &mut chains {
            chain.body["transport_socket_connect_timeout"] = "15s".into();
        }
        Chains { chains, has_tls }
    }

    fn add_limits(&self, listener: &mut Value) {
        limit_accepts(listener);
        balance_if(listener, self.selection, "OUTBOUND_LISTENER_EXACT_BALANCE");
        let settings = manager::connection_settings(self.selection);
        if let Some(limit) = settings.and_then(|settings| settings.listener_per_connection_buffer_limit_bytes) {
            listener["per_connection_buffer_limit_bytes"] = limit.into();
        }
    }

    fn listener_filters(&self, has_tls: bool) -> Vec<Filter> {
        let mut filters = Vec::new();
        if self.topology.proxy_protocol.is_some() {
            filters.push(listener_filter("proxy_protocol", PROXY_PROTOCOL_TYPE));
        }
        if self.selection.dialect().optional_proxy_protocol && self.selection.is_on(Switch::ProxyProtocol) {
            let mut optional = listener_filter("proxy_protocol", PROXY_PROTOCOL_TYPE);
            optional.body["typed_config"]["allow_requests_without_proxy_protocol"] = true.into();
            filters.push(optional);
        }
        if has_tls {
            filters.push(tls_inspector());
        }
        filters
    }

    /// The oldest server of a shared chain decides its protocol.
    fn http_chain(&self, listener: &ListenerSite, first: &BoundServer, has_network_plugins: bool) -> Chain {
        let server = &*first.server;
        let port = listener.port.unwrap_or_default();
        let protocol = if server.protocol.is_http() { server.protocol } else { Protocol::Http };
        let site = ChainSite {
            has_network_plugins,
            uses_inference_pool: self.uses_inference_pool,
            ..ChainSite::new(
                listener,
                Role::Gateway,
                chain_body(self.selection, server, None, Wire::Http),
                port,
                protocol,
            )
        };
        let mut fields = rds(&route_name(server, port));
        if !server.protocol.is_http() && !server.name.is_empty() {
            fields["stat_prefix"] = server.name.as_str().into();
        }
        if self.topology.num_trusted_proxies > 0 {
            fields["xff_num_trusted_hops"] = self.topology.num_trusted_proxies.into();
        }
        let details = self.topology.forward_client_cert_details.or(ClientCertDetails::SanitizeSet);
        if details != ClientCertDetails::Sanitize {
            fields["forward_client_cert_details"] = json!(details);
        }
        if matches!(details, ClientCertDetails::SanitizeSet | ClientCertDetails::AppendForward) {
            fields["set_current_client_cert_details"] =
                json!({"subject": true, "cert": true, "dns": true, "uri": true});
        }
        http_chain(self.selection, site, fields)
    }

    fn tcp_chain(&self, listener: &ListenerSite, server: &Server, stream: &Stream) -> Chain {
        let body = chain_body(self.selection, server, stream.sni_hosts, Wire::Tcp);
        let site = ChainSite {
            has_network_exchange: server.tls_mode() == Some(TlsMode::IstioMutual),
            has_policies: server.tls_mode() != Some(TlsMode::AutoPassthrough),
            ..ChainSite::new(listener, Role::Gateway, body, server.port, server.protocol)
        };
        let port = ServicePort { name: server.port_name.clone(), ..ServicePort::plain(server.port, server.protocol) };
        let cluster = |to: &Destination| destination_cluster(self.selection, to, server.port);
        let forwarding = Forwarding::routed(self.selection, stream.source, &stream.rule.route, &port, &cluster);
        tcp_chain(self.selection, site, &forwarding.stat_prefix, forwarding.target)
    }

    /// For AUTO_PASSTHROUGH, one for each port and subset of each service, picked by a server name that spells them.
    fn automatic_chains(&self, listener: &ListenerSite, server: &Server) -> Vec<Chain> {
        if server.tls_mode() != Some(TlsMode::AutoPassthrough) {
            return Vec::new();
        }
        let mut chains = Vec::new();
        for service in self.traffic.reach.scope.services().iter() {
            let is_served = || server.scoped_hosts().any(|(_, served)| host_matches(served, &service.host));
            if service.kind != TargetKind::Service || !is_served() {
                continue;
            }
            let rule = self.selection.destination_rule(service);
            let subsets = || rule.into_iter().flat_map(|rule| &rule.subsets).map(|subset| subset.name.as_str());
            for port in service.ports.iter().filter(|port| port.protocol != Protocol::Udp) {
                for subset in [""].into_iter().chain(subsets()) {
                    chains.push(self.automatic_chain(listener, service, port, subset));
                }
            }
        }
        chains
    }

    fn automatic_chain(&self, listener: &ListenerSite, service: &Service, port: &ServicePort, subset: &str) -> Chain {
        let cluster = clusters::sni_name(port.number, subset, &service.host);
        let body = json!({"filter_chain_match": {"server_names": [cluster], "application_protocols": MESH_ANY}});
        let site = ChainSite {
            has_policies: false,
            ..ChainSite::new(listener, Role::Gateway, body, port.number, port.protocol)
        };
        let mut forwarding = Forwarding::direct(self.selection, service, subset, port, &cluster);
        take(&mut forwarding.target, "tunneling_config");
        tcp_chain(self.selection, site, &forwarding.stat_prefix, forwarding.target)
    }
}

fn chain_body(selection: &Selection, server: &Server, sni_hosts: Option<&[String]>, wire: Wire) -> Value {
    let mut body = json!({});
    let Some(mode) = server.tls_mode() else { return body };
    let names: BTreeSet<&str> = match sni_hosts {
        Some(hosts) => hosts.iter().map(String::as_str).collect(),
        None => server.scoped_hosts().map(|(_, host)| host).collect(),
    };
    if !names.is_empty() && !names.contains("*") {
        body["filter_chain_match"] = json!({"server_names": names});
    }
    if let Some(settings) = server.tls.as_ref().filter(|_| mode.terminates()) {
        body["transport_socket"] = downstream_tls::server_socket(selection, settings, wire);
    }
    body
}
