//! A gateway's listeners (L1, L2).

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::builtin::listener_filter;
use super::chain::{Site, http_chain, rds, tcp_chain};
use super::clusters::{destination_cluster, outbound_clusters};
use super::listener::{listener, socket_site, tls_socket};
use super::{ClusterBatch, Generated, ListenerBatch, ListenerSite, gateway_routes};
use crate::config::{Chain, Filter, Role};
use crate::dialect::Switch;
use crate::manifest::{Context, Destination, Protocol, Server, TlsMode};
use crate::names::PROXY_PROTOCOL_TYPE;
use crate::plan::select::{BoundServer, GatewayTraffic, Selection};

pub fn generate(selection: &Selection, traffic: &GatewayTraffic, generated: &mut Generated) {
    let mut listeners = Vec::new();
    for (&(port, bind), servers) in &traffic.listeners {
        let address = if bind.is_empty() { "0.0.0.0" } else { bind };
        let site = socket_site(format!("{address}_{port}"), port, Context::Gateway, traffic.knowledge);
        let mut chains = Vec::new();
        let mut is_first_http = true;
        for servers in BoundServer::by_chain(servers) {
            if servers[0].is_http() {
                let (name, routes) = gateway_routes::generate(selection, &site, servers);
                generated.routes.push(routes);
                chains.push(http_chain(selection, http_site(&site, servers, is_first_http), rds(&name)));
                is_first_http = false;
            } else {
                chains.extend(tcp_chains(selection, &site, &servers[0]));
            }
        }
        let mut sited = listener(&site, address, chains);
        sited.listener.listener_filters.splice(..0, proxy_protocol(selection));
        listeners.push(sited);
    }
    generated.listeners.push(ListenerBatch { listeners, adds: Some(Context::Gateway) });

    let services = traffic.services.iter();
    let ports = services.flat_map(|service| service.ports.iter().map(move |port| (&**service, port.number)));
    let clusters = outbound_clusters(selection, generated, ports);
    generated.clusters.push(ClusterBatch { clusters, context: Some(Context::Gateway) });
}

fn proxy_protocol(selection: &Selection) -> Vec<Filter> {
    let mut filters = Vec::new();
    if selection.mesh.config.expects_proxy_protocol() {
        filters.push(listener_filter("proxy_protocol", PROXY_PROTOCOL_TYPE));
    }
    if selection.dialect().optional_proxy_protocol && selection.is_on(Switch::ProxyProtocol) {
        let mut optional = listener_filter("proxy_protocol", PROXY_PROTOCOL_TYPE);
        optional.body["typed_config"]["allow_requests_without_proxy_protocol"] = true.into();
        filters.push(optional);
    }
    filters
}

fn http_site<'a>(listener: &'a ListenerSite, servers: &[BoundServer], is_first: bool) -> Site<'a> {
    let first = &servers[0].server;
    let has_grpc_web = servers.iter().any(|bound| bound.server.protocol == Protocol::GrpcWeb);
    let protocol = if has_grpc_web { Protocol::GrpcWeb } else { Protocol::Http };
    let body = chain_body(first, &first.hosts, true);
    let mut routes = servers.iter().flat_map(|bound| &bound.routes);
    Site {
        has_network_plugins: is_first,
        uses_inference_pool: routes.any(|routes| routes.source.uses_inference_pool),
        ..Site::new(listener, Role::Gateway, body, listener.port.unwrap_or_default(), protocol)
    }
}

fn tcp_chains(selection: &Selection, listener: &ListenerSite, bound: &BoundServer) -> Vec<Chain> {
    let server = &*bound.server;
    let chain = |(hosts, to): (&[String], &Destination)| {
        let cluster = destination_cluster(selection, to, server.port);
        let site = Site {
            has_network_exchange: server.tls == Some(TlsMode::IstioMutual),
            has_policies: server.tls != Some(TlsMode::AutoPassthrough),
            ..Site::new(listener, Role::Gateway, chain_body(server, hosts, false), server.port, server.protocol)
        };
        tcp_chain(selection, site, &cluster, &cluster)
    };
    bound.streams().into_iter().map(chain).collect()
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
