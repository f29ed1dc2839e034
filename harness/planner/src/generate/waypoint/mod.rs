//! A waypoint's listeners and clusters (L8, WP1 to WP6).

mod matcher;
mod routing;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chainproof_mesh::Role;
use chainproof_resources::names::REFERENCED_SERVICES_ANNOTATION;
use chainproof_resources::names::{TUNNEL_START, WAYPOINT_MAIN};
use chainproof_resources::{Context, Mode, Protocol, Resolution, Service, ServicePort};
use itertools::Itertools;
use routing::Routing;
use serde_json::{Value, json};

use super::chain::{http_chain, tcp_chain, to_cluster};
use super::clusters::{self, StatWords, tunnels};
use super::listener::{bare_listener, http_inspector, inline_routes, original_destination, tls_inspector, unless_on};
use super::site::ChainSite;
use super::telemetry::{self, Logged};
use super::{
    ClusterBatch, Generated, ListenerBatch, ListenerSite, RouteSite, SitedListener, hbone, inbound, labels, routes,
};
use crate::config::{Chain, Filter};
use crate::select::{Selection, WaypointTraffic};

const CONTEXT: Context = Context::SidecarInbound;
const ENCAP: &str = "encap";

pub fn generate(selection: &Selection, traffic: &WaypointTraffic, generated: &mut Generated) {
    let knowledge = traffic.knowledge;
    let mut listeners = vec![
        hbone::listeners::terminate(selection, knowledge),
        main_internal(selection, traffic),
        hbone::listeners::originate(selection, CONTEXT, knowledge),
    ];
    let mut inbound = vec![
        tunnels::internal(selection, WAYPOINT_MAIN, WAYPOINT_MAIN, knowledge),
        tunnels::internal(selection, ENCAP, TUNNEL_START, knowledge),
        tunnels::originate(selection, knowledge),
    ];
    if selection.dialect().waypoint_double_tunnel {
        listeners.extend(hbone::listeners::originate_twice(selection, knowledge));
        inbound.extend(tunnels::originate_twice(selection, knowledge));
    }
    generated.listeners.push(ListenerBatch { listeners, adds: Some(CONTEXT) });

    inbound.extend(traffic.services.iter().flat_map(|service| clusters::of_waypoint_service(selection, service)));
    // Patches can add to the inbound clusters, and cannot change them (P27).
    generated.clusters.push(ClusterBatch { clusters: inbound, context: None });
    generated.clusters.push(ClusterBatch { clusters: Vec::new(), context: Some(CONTEXT) });
    let services = outbound_services(selection, traffic);
    let members = services.into_iter().flat_map(|service| service.stream_ports().map(move |port| (service, port)));
    clusters::add(selection, clusters::outbound(selection, members), Context::SidecarOutbound, generated);
}

/// The services that get outbound clusters: what its services' routes lead to beyond it, the mesh's providers, and
/// what its EnvoyFilters say that they call (WP6).
fn outbound_services<'a>(selection: &'a Selection, traffic: &'a WaypointTraffic) -> Vec<&'a Service> {
    let store = &selection.mesh.store;
    let internal: HashSet<_> =
        traffic.services.iter().filter(|service| !service.is_external).map(|service| &*service.host).collect();
    let routes = traffic.services.iter().flat_map(|service| store.mesh_routes_by_host.get(&service.host));
    let routed = routes.flat_map(|routes| routes.destinations()).map(|to| to.host.as_str());
    let mut names: BTreeSet<_> = routed.filter(|host| !internal.contains(host)).collect();
    names.extend(selection.mesh.config.provider_services());
    let owners = selection.patches.attached.iter().map(|patch| &patch.owner.manifest.annotations);
    let referenced = owners.filter_map(|annotations| annotations.get(REFERENCED_SERVICES_ANNOTATION));
    names.extend(referenced.flat_map(|list| list.split(',')));
    let service = |name: &str| match name.split_once('/') {
        Some((namespace, host)) => traffic.scope.service(host).filter(|service| service.namespace == namespace),
        None => traffic.scope.service(name),
    };
    names.into_iter().filter_map(service).map(|service| &**service).collect()
}

fn main_internal(selection: &Selection, traffic: &WaypointTraffic) -> SitedListener {
    let site = hbone::listeners::main_site(traffic.knowledge);
    let routing = Routing::new(selection, traffic);
    let mut sited = bare_listener(&site, "", Vec::new());
    let mut addresses = Vec::new();
    for service in traffic.services.iter().unique_by(|&service| &service.host) {
        let mut choices = BTreeMap::new();
        for port in service.stream_ports().filter(|port| !(port.protocol.is_tls() && service.has_dynamic_dns())) {
            let [http, tcp] =
                ["http", "tcp"].map(|kind| format!("inbound-vip|{}|{kind}|{}", port.number, service.host));
            choices.insert(port.number.to_string(), matcher::choice(port.protocol, &http, &tcp));
            if !port.protocol.is_http() {
                sited.push_chain(service_tcp_chain(&routing, &site, &tcp, service, port), None);
            }
            if port.protocol.may_be_http() {
                let (chain, routes) = service_http_chain(&routing, &site, &http, service, port);
                sited.push_chain(chain, routes);
            }
        }
        addresses.extend(matcher::of_service(selection.address_of(service), choices));
    }
    // The two chains for traffic to a pod's own address.
    let tcp_site = ChainSite { has_network_exchange: true, ..chain_site(&site, "direct-tcp", 0, Protocol::Tcp) };
    let any_port = ServicePort { name: "unknown".to_owned(), ..ServicePort::plain(0, Protocol::Tcp) };
    let tcp =
        (tcp_chain(selection, tcp_site, &stat_prefix(selection, None, &any_port, ENCAP), to_cluster(ENCAP)), None);
    let http = default_http_chain(selection, http_site(&site, "direct-http", Protocol::Tcp), ENCAP, 0, "*");
    for (mut chain, routes) in [tcp, http] {
        chain.filters.insert(0, hbone::keep_destination());
        sited.push_chain(chain, routes);
    }
    addresses.extend(matcher::of_pods(&traffic.pods));
    sited.listener.body["filter_chain_matcher"] = matcher::by_address(addresses);
    sited.listener.listener_filters = listener_filters(selection, traffic);
    telemetry::add_logs(&mut sited.listener.body, selection, Mode::Server, Logged::Listener);
    sited
}

/// The HTTP inspector is off on ports that have one known protocol, and the TLS inspector on those without TLS (WP3).
fn listener_filters(selection: &Selection, traffic: &WaypointTraffic) -> Vec<Filter> {
    let ports_where = |test: &dyn Fn(Protocol) -> bool| -> BTreeSet<u16> {
        let ports = traffic.services.iter().flat_map(|service| &service.ports);
        ports.filter(|port| test(port.protocol)).map(|port| port.number).collect()
    };
    let http = ports_where(&Protocol::is_http);
    let tcp = ports_where(&Protocol::is_tcp);
    let sniffed = ports_where(&|protocol| protocol == Protocol::Undeclared);
    let unambiguous = if traffic.pods.is_empty() { &(&http ^ &tcp) - &sniffed } else { BTreeSet::new() };
    let mut filters = vec![original_destination(), unless_on(http_inspector(), unambiguous)];
    let with_tls = ports_where(&Protocol::is_tls);
    let without_tls = &ports_where(&|protocol| !protocol.is_tls()) - &with_tls;
    let deciding = if selection.dialect().waypoint_inspects_for_tls_ports { &with_tls } else { &without_tls };
    if !deciding.is_empty() {
        filters.push(unless_on(tls_inspector(), without_tls));
    }
    filters
}

fn chain_site<'s>(listener: &'s ListenerSite, name: &str, plugin_port: u16, protocol: Protocol) -> ChainSite<'s> {
    ChainSite::new(listener, Role::Waypoint, json!({"name": name}), plugin_port, protocol)
}

fn http_site<'s>(listener: &'s ListenerSite, name: &str, protocol: Protocol) -> ChainSite<'s> {
    ChainSite { has_network_plugins: false, ..chain_site(listener, name, 0, protocol) }
}

fn service_tcp_chain(
    routing: &Routing,
    listener: &ListenerSite,
    name: &str,
    service: &Service,
    port: &ServicePort,
) -> Chain {
    let is_forwarded = service.has_dynamic_dns() && routing.tcp_destinations(service, port.number).is_empty();
    let site = ChainSite {
        service: Some(service),
        has_network_exchange: true,
        has_dynamic_dns: is_forwarded && routing.selection.dialect().waypoint_sni_forward_proxy,
        ..chain_site(listener, name, port.number, port.protocol)
    };
    let stat_prefix = stat_prefix(routing.selection, Some(service), port, name);
    tcp_chain(routing.selection, site, &stat_prefix, routing.tcp_target(service, port.number, name))
}

/// A TCP proxy's statistics are named by the mesh's pattern, or else for its own cluster, wherever routes lead.
fn stat_prefix(selection: &Selection, service: Option<&Service>, port: &ServicePort, cluster: &str) -> String {
    let host = service.map_or("", |service| &service.host);
    let words = StatWords { host, service, subset: "", port, target_port: 0 };
    words.name_without_target(&selection.mesh.config.inbound_cluster_stat_name).unwrap_or_else(|| cluster.to_owned())
}

fn service_http_chain(
    routing: &Routing,
    listener: &ListenerSite,
    name: &str,
    service: &Service,
    port: &ServicePort,
) -> (Chain, Option<RouteSite>) {
    let selection = routing.selection;
    let has_dynamic_dns = service.host.starts_with('*') && selection.dialect().waypoint_dynamic_dns;
    let site = ChainSite { service: Some(service), has_dynamic_dns, ..http_site(listener, name, port.protocol) };
    let domain = if service.resolution == Resolution::DynamicDns { &service.host } else { "*" };
    match routing.http_routes(service, port.number) {
        routes if routes.is_empty() => default_http_chain(selection, site, name, port.number, domain),
        // Route patches skip what a VirtualService gives (P27).
        routes => (http_chain(selection, site, manager_fields(selection, name, port.number, domain, routes)), None),
    }
}

fn default_http_chain(
    selection: &Selection,
    site: ChainSite,
    cluster: &str,
    port: u16,
    domain: &str,
) -> (Chain, Option<RouteSite>) {
    let is_as_outbound = selection.dialect().waypoint_retries_by_default;
    let mut route = if is_as_outbound {
        routes::default_route(selection.mesh, cluster)
    } else {
        inbound::default_route(cluster, site.protocol)
    };
    route["decorator"] = labels::host_decorator(site.service.map_or("", |service| &service.host), port);
    let mut fields = manager_fields(selection, cluster, port, domain, vec![route]);
    if is_as_outbound {
        fields["route_config"]["max_direct_response_body_size_bytes"] = routes::MOST_DIRECT_BYTES.into();
    }
    let ports = if port == 0 { Vec::new() } else { vec![port] };
    let route_site = RouteSite::new(cluster.to_owned(), CONTEXT, ports, site.listener.knowledge);
    (http_chain(selection, site, fields), Some(route_site))
}

fn manager_fields(selection: &Selection, name: &str, port: u16, domain: &str, routes: Vec<Value>) -> Value {
    let mut fields = inline_routes(name, port, domain, routes);
    fields["stat_prefix"] = format!("inbound_0.0.0.0_{port};").into();
    // This connection has no certificate, so by default Envoy would drop the header.
    if hbone::forwards_client_identity(selection) {
        fields["forward_client_cert_details"] = "ALWAYS_FORWARD_ONLY".into();
    }
    fields
}
