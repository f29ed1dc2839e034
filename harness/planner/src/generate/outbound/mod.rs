//! A sidecar's outbound listeners, routes and clusters (L6, L7, SC6 to SC14).

mod claim;
mod domains;
mod draft;
mod hosts;
mod sockets;
mod streams;
#[cfg(test)]
mod tests;

use chainproof_mesh::Role;
use chainproof_resources::names::{OUTBOUND_CAPTURE_PORT, VIRTUAL_OUTBOUND};
use chainproof_resources::{Context, Mode, OutboundMode, Protocol};
use chainproof_xds::proto::{compact, object};
use draft::{Draft, Upstream};
use serde_json::{Value, json};
use sockets::Socket;

use super::chain::{black_hole_chain, catch_all_chain, http_chain, rds, tcp_chain};
use super::clusters::{self, BLACK_HOLE, DYNAMIC_DNS_EGRESS, PASSTHROUGH};
use super::listener::{
    PLAIN_HTTP, balance_if, bare_listener, detection_timeout, http_inspector, limit_accepts, socket_site, tls_inspector,
};
use super::site::ChainSite;
use super::telemetry::{self, Logged};
use super::{Generated, ListenerBatch, ListenerSite, SitedListener, manager};
use crate::config::Chain;
use crate::select::{Knowledge, Reach, Selection};

const ROLE: Role = Role::SidecarOutbound;
const CONTEXT: Context = Context::SidecarOutbound;

pub fn generate(selection: &Selection, reach: &Reach, generated: &mut Generated) {
    let sockets = sockets::resolve(selection, reach);
    let route_names = sockets.iter().flat_map(Socket::route_names);
    generated.routes.extend(hosts::route_configurations(selection, reach, route_names));
    let listeners = sockets.into_iter().map(|socket| listener(selection, socket)).collect();
    generated.listeners.push(ListenerBatch { listeners, adds: Some(CONTEXT) });
    if selection.proxy.interception_mode() != "NONE" {
        generated.listeners.push(ListenerBatch { listeners: vec![virtual_outbound(selection)], adds: None });
    }
    clusters::of_sidecar(selection, reach, generated);
}

/// The cluster for connections that no service accounts for (SC14).
fn unknown_traffic(selection: &Selection) -> String {
    let egress_proxy = selection.sidecar.and_then(|sidecar| sidecar.outbound_policy.as_ref()?.egress_proxy.as_ref());
    match (selection.outbound_mode(), egress_proxy) {
        (OutboundMode::RegistryOnly, _) => BLACK_HOLE.to_owned(),
        (_, Some(to)) => clusters::outbound_name(to, None, 0),
        (_, None) => PASSTHROUGH.to_owned(),
    }
}

/// The last virtual host of a port's routes.
fn unknown_hosts(selection: &Selection) -> Value {
    let forward = |cluster: &str| {
        let mut action = json!({"cluster": cluster, "timeout": "0s", "max_grpc_timeout": "0s"});
        action["append_x_forwarded_host"] = manager::forwards_host(selection).into();
        ("route", compact(action))
    };
    let (name, action) = match selection.outbound_mode() {
        OutboundMode::RegistryOnly => ("block_all", ("direct_response", json!({"status": 502}))),
        OutboundMode::AllowAny => ("allow_any", forward(&unknown_traffic(selection))),
        OutboundMode::AllowAnyDynamicDns => ("allow_any_dynamic_dns", forward(DYNAMIC_DNS_EGRESS)),
    };
    let route = object([("name", name.into()), ("match", json!({"prefix": "/"})), action]);
    hosts::virtual_host(selection, name.to_owned(), vec!["*".to_owned()], vec![route])
}

fn virtual_outbound(selection: &Selection) -> SitedListener {
    let site = socket_site(VIRTUAL_OUTBOUND.to_owned(), OUTBOUND_CAPTURE_PORT, CONTEXT, Knowledge::Open);
    let tcp_site = |body| ChainSite::new(&site, ROLE, body, 0, Protocol::Tcp);
    let black_hole =
        json!({"name": "virtualOutbound-blackhole", "filter_chain_match": {"destination_port": OUTBOUND_CAPTURE_PORT}});
    let mut chains = vec![black_hole_chain(selection, tcp_site(black_hole))];
    let resolves_any_host = selection.outbound_mode() == OutboundMode::AllowAnyDynamicDns;
    if resolves_any_host {
        let matches = json!({"application_protocols": PLAIN_HTTP});
        let body = json!({"name": "virtualOutbound-catchall-tcp-http", "filter_chain_match": matches});
        let routes = super::route_configuration("allow_any_dynamic_dns", vec![unknown_hosts(selection)]);
        let site = ChainSite { has_network_plugins: false, ..ChainSite::new(&site, ROLE, body, 0, Protocol::Http) };
        chains.push(http_chain(
            selection,
            site,
            object([
                ("route_config", routes),
                ("stat_prefix", "outbound_virtualOutbound_allow_any_dynamic_dns;".into()),
            ]),
        ));
    }
    let catch_all = tcp_site(json!({"name": "virtualOutbound-catchall-tcp"}));
    chains.push(catch_all_chain(selection, catch_all, &unknown_traffic(selection)));
    let mut capture = bare_listener(&site, "0.0.0.0", chains);
    capture.listener.body["use_original_dst"] = true.into();
    limit_accepts(&mut capture.listener.body);
    telemetry::add_logs(&mut capture.listener.body, selection, Mode::Client, Logged::Listener);
    if selection.proxy.interception_mode() == "TPROXY" {
        capture.listener.body["transparent"] = true.into();
    }
    if resolves_any_host {
        capture.listener.listener_filters.push(http_inspector());
    }
    capture
}

/// The chain with no match is the default, unless it is the only one. Without one, the default passes through (SC10).
fn listener(selection: &Selection, socket: Socket) -> SitedListener {
    let site = socket_site(format!("{}_{}", socket.bind, socket.port), socket.port, CONTEXT, Knowledge::Open);
    let reads_sni =
        |draft: &Draft| !draft.server_names.is_empty() || (draft.dynamic_host.is_some() && !draft.is_http());
    let mut inspectors = Vec::new();
    if socket.drafts.iter().any(reads_sni) {
        inspectors.push(tls_inspector());
    }
    let sniffs = socket.drafts.iter().any(|draft| draft.is_sniffed);
    if sniffs {
        inspectors.push(http_inspector());
    }

    let (mut for_all, for_some): (Vec<_>, Vec<_>) = socket.drafts.into_iter().partition(Draft::matches_all);
    let mut chains: Vec<_> = for_some.into_iter().map(|draft| chain(selection, &site, socket.port, draft)).collect();
    chains.push(match for_all.pop() {
        Some(draft) => Chain { is_default: !chains.is_empty(), ..chain(selection, &site, socket.port, draft) },
        None => {
            let body = json!({"name": "PassthroughFilterChain", "filter_chain_match": {}});
            let site = ChainSite::new(&site, ROLE, body, 0, Protocol::Tcp);
            Chain { is_default: true, ..catch_all_chain(selection, site, &unknown_traffic(selection)) }
        }
    });
    let mut sited = bare_listener(&site, &socket.bind, chains);
    sited.listener.listener_filters = inspectors;
    let body = &mut sited.listener.body;
    body["listener_filters_timeout"] = if sniffs { detection_timeout(selection) } else { "0s" }.into();
    body["continue_on_listener_filters_timeout"] = true.into();
    if !socket.binds_to_port {
        body["bind_to_port"] = false.into();
    } else if selection.dialect().bound_outbound_accept_limit {
        limit_accepts(body);
    }
    balance_if(body, selection, "OUTBOUND_LISTENER_EXACT_BALANCE");
    sited
}

fn chain(selection: &Selection, listener: &ListenerSite, port: u16, draft: Draft) -> Chain {
    let mut body = json!({"transport_socket_connect_timeout": "15s"});
    if !draft.matches_all() {
        body["filter_chain_match"] = draft.chain_match();
    }
    if let Some(metadata) = draft.metadata {
        body["metadata"] = metadata;
    }
    let dynamic_host = draft.dynamic_host.as_deref();
    let site = ChainSite { dynamic_host, ..ChainSite::new(listener, ROLE, body, port, draft.protocol) };
    match draft.upstream {
        Upstream::Routes(name) => http_chain(selection, site, rds(&name)),
        Upstream::Stream(forwarding) => {
            // The control plane gives a forward proxy's chain the policies of an inbound one.
            let site = ChainSite { has_policies: dynamic_host.is_some(), ..site };
            tcp_chain(selection, site, &forwarding.stat_prefix, forwarding.target)
        }
    }
}
