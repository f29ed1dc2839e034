//! A waypoint's listeners (L8).

use chainproof_xds::proto::{any, object};
use serde_json::{Map, Value, json};

use super::builtin::{built_in, listener_filter, peer_metadata, router};
use super::chain::{Site, http_chain, manager, tcp_chain, tcp_proxy};
use super::clusters::{cluster_for, outbound_clusters, plain_cluster};
use super::listener::{listener, original_destination, socket_site, tls_socket};
use super::mesh_routes::{mesh_routes, tcp_destination};
use super::routes::{catch_all, route_configuration, virtual_host};
use super::{ClusterBatch, Generated, ListenerBatch, ListenerSite, RouteSite, SitedListener};
use crate::config::{Chain, Filter, Role};
use crate::manifest::{Context, Protocol, Service, ServicePort};
use crate::names::{HTTP_INSPECTOR_TYPE, STRING_VALUE_TYPE, WAYPOINT_MAIN};
use crate::plan::select::{Knowledge, Selection, WaypointTraffic};

const CONTEXT: Context = Context::SidecarInbound;
const ORIGINATE: &str = "connect_originate";

pub fn generate(selection: &Selection, traffic: &WaypointTraffic, generated: &mut Generated) {
    let knowledge = traffic.knowledge;
    let internal = |name: &str| ListenerSite { name: name.to_owned(), port: None, context: CONTEXT, knowledge };
    let originate = Chain::new(json!({}), vec![tcp_proxy(ORIGINATE, ORIGINATE, "L8")]);
    let listeners = vec![
        connect_terminate(knowledge),
        main_internal(selection, &internal(WAYPOINT_MAIN), &traffic.services),
        listener(&internal(ORIGINATE), "", vec![originate]),
    ];
    generated.listeners.push(ListenerBatch { listeners, adds: Some(CONTEXT) });

    let mut clusters = outbound_clusters(selection, generated, []);
    clusters.extend([WAYPOINT_MAIN, "encap", ORIGINATE].map(|name| plain_cluster(name, "STATIC", knowledge)));
    // Inbound clusters are not patched, but outbound patches can add their own (P27).
    generated.clusters.push(ClusterBatch { clusters, context: None });
    generated.clusters.push(ClusterBatch { clusters: Vec::new(), context: Some(Context::SidecarOutbound) });
}

fn connect_authority(layer: &str) -> Filter {
    let config = any(&format!("envoy.extensions.filters.{layer}.set_filter_state.v3.Config"), json!({}));
    built_in("connect_authority", config, &["L8"], "keeps the address that the tunnel is for")
}

fn connect_terminate(knowledge: Knowledge) -> SitedListener {
    let site = socket_site("connect_terminate".to_owned(), 15008, CONTEXT, knowledge);
    let host = virtual_host("default".to_owned(), vec!["*".to_owned()], vec![catch_all("default", WAYPOINT_MAIN)]);
    let mut manager =
        manager(&site, Role::Waypoint, object([("route_config", route_configuration("default", vec![host]))]));
    manager.http =
        vec![peer_metadata("waypoint_downstream_peer_metadata", &["L8"]), connect_authority("http"), router()];
    listener(
        &site,
        "0.0.0.0",
        vec![Chain::new(json!({"name": "default", "transport_socket": tls_socket(true, true)}), vec![manager])],
    )
}

fn input(name: &str) -> Value {
    json!({"name": name, "typed_config": any(&format!("envoy.extensions.matching.common_inputs.network.v3.{name}"), json!({}))})
}

fn to_chain(name: &str) -> Value {
    json!({"action": {"name": name, "typed_config": any(STRING_VALUE_TYPE, json!({"value": name}))}})
}

fn by_protocol(http: &str, tcp: &str) -> Value {
    let map = json!({"'http/1.1'": to_chain(http), "'h2c'": to_chain(http)});
    json!({"matcher": {"matcher_tree": {"input": input("ApplicationProtocolInput"), "exact_match_map": {"map": map}}, "on_no_match": to_chain(tcp)}})
}

fn main_internal(selection: &Selection, site: &ListenerSite, services: &[std::sync::Arc<Service>]) -> SitedListener {
    let mut chains = Vec::new();
    let mut inline_routes = Vec::new();
    let mut ranges: Vec<Value> = Vec::new();
    for service in services.iter().filter(|service| !service.ports.is_empty()) {
        let mut by_port = Map::new();
        for port in &service.ports {
            let [http, tcp] =
                ["http", "tcp"].map(|kind| format!("inbound-vip|{}|{kind}|{}", port.number, service.host));
            let (is_http, is_sniffed) = (port.protocol.is_http(), port.protocol == Protocol::Undeclared);
            let choice =
                if is_sniffed { by_protocol(&http, &tcp) } else { to_chain(if is_http { &http } else { &tcp }) };
            by_port.insert(port.number.to_string(), choice);
            if is_http || is_sniffed {
                let (chain, routes) = waypoint_http_chain(selection, site, &http, Some((service, port)));
                inline_routes.extend(routes.map(|routes| (chains.len(), routes)));
                chains.push(chain);
            }
            if !is_http {
                let site = Site { service: Some(service), ..waypoint_site(site, &tcp, port.number, port.protocol) };
                chains.push(tcp_chain(
                    selection,
                    Site { has_network_exchange: true, ..site },
                    &tcp,
                    &tcp_destination(selection, service, port.number),
                ));
            }
        }
        let address = service.virtual_address();
        let range =
            json!({"address_prefix": address.to_string(), "prefix_len": if address.is_ipv4() { 32 } else { 128 }});
        let ports =
            json!({"matcher_tree": {"input": input("DestinationPortInput"), "exact_match_map": {"map": by_port}}});
        ranges.push(json!({"ranges": [range], "on_match": {"matcher": ports}}));
    }
    let tcp = Site { has_network_exchange: true, ..waypoint_site(site, "direct-tcp", 0, Protocol::Tcp) };
    let (direct_http, routes) = waypoint_http_chain(selection, site, "direct-http", None);
    inline_routes.extend(routes.map(|routes| (chains.len() + 1, routes)));
    for mut chain in [tcp_chain(selection, tcp, "encap", "encap"), direct_http] {
        chain.filters.insert(0, connect_authority("network"));
        chains.push(chain);
    }
    let mut built = SitedListener { inline_routes, ..listener(site, "", chains) };
    let addresses =
        json!({"name": "ip", "typed_config": any("xds.type.matcher.v3.IPMatcher", json!({"range_matchers": ranges}))});
    built.listener.body["filter_chain_matcher"] = json!({
        "matcher_tree": {"input": input("DestinationIPInput"), "custom_match": addresses},
        "on_no_match": by_protocol("direct-http", "direct-tcp"),
    });
    built.listener.listener_filters =
        vec![original_destination(), listener_filter("http_inspector", HTTP_INSPECTOR_TYPE)];
    built
}

fn waypoint_http_chain(
    selection: &Selection,
    listener: &ListenerSite,
    name: &str,
    target: Option<(&Service, &ServicePort)>,
) -> (Chain, Option<RouteSite>) {
    let (service, number) = (target.map(|(service, _)| service), target.map_or(0, |(_, port)| port.number));
    let written = service.map(|service| mesh_routes(selection, service, number)).unwrap_or_default();
    let configuration = |routes| {
        route_configuration(name, vec![virtual_host(format!("inbound|http|{number}"), vec!["*".to_owned()], routes)])
    };
    // Route patches skip what a VirtualService gives (P27).
    let (routes, route_site) = if written.is_empty() {
        let cluster = service.map_or_else(
            || "encap".to_owned(),
            |service| cluster_for(selection, &service.host, Some(number), "", number),
        );
        let site = RouteSite::new(name.to_owned(), CONTEXT, Vec::new(), listener.knowledge);
        (configuration(vec![catch_all("default", &cluster)]), Some(site))
    } else {
        (configuration(written), None)
    };
    let site = Site {
        service,
        has_network_plugins: false,
        has_dynamic_dns: service.is_some_and(|service| service.host.starts_with('*')),
        ..waypoint_site(listener, name, 0, target.map_or(Protocol::Http, |(_, port)| port.protocol))
    };
    (http_chain(selection, site, object([("route_config", routes)])), route_site)
}

fn waypoint_site<'s>(listener: &'s ListenerSite, name: &str, plugin_port: u16, protocol: Protocol) -> Site<'s> {
    Site::new(listener, Role::Waypoint, json!({"name": name}), plugin_port, protocol)
}
