//! A sidecar's outbound listeners (L6, L7).

use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;

use serde_json::json;

use super::chain::{Site, bare_chain, http_chain, rds, tcp_chain};
use super::clusters::{BLACK_HOLE, PASSTHROUGH, cluster_for, outbound_clusters};
use super::listener::{PLAIN_HTTP, listener, socket_site};
use super::mesh_routes::{mesh_routes, tcp_destination};
use super::routes::{catch_all, default_route, route_configuration, virtual_host};
use super::{ClusterBatch, Generated, ListenerBatch, ListenerSite, RouteSite, Routes, SitedListener};
use crate::config::{Chain, Role};
use crate::manifest::{Context, Protocol, Service};
use crate::names::VIRTUAL_OUTBOUND;
use crate::plan::select::{Knowledge, Selection, SidecarTraffic};

const CAPTURE_PORT: u16 = 15001;
const ROLE: Role = Role::SidecarOutbound;
const CONTEXT: Context = Context::SidecarOutbound;

type Members<'s> = Vec<(&'s Service, Protocol)>;

pub fn generate(selection: &Selection, traffic: &SidecarTraffic, generated: &mut Generated) {
    let mut sockets: BTreeMap<(u16, Option<IpAddr>), Members> = BTreeMap::new();
    for (service, port) in &traffic.outbound {
        let address = service.address.filter(|_| !port.protocol.is_http());
        sockets.entry((port.number, address)).or_default().push((service, port.protocol));
    }
    let mut listeners = Vec::new();
    for (&(port, address), members) in &sockets {
        let (listener, routes) = outbound_listener(selection, port, address, members);
        listeners.push(listener);
        generated.routes.extend(routes);
    }
    generated.listeners.push(ListenerBatch { listeners, adds: Some(CONTEXT) });
    generated.listeners.push(ListenerBatch { listeners: vec![virtual_outbound(selection)], adds: None });

    let ports = traffic.outbound.iter().map(|(service, port)| (&**service, port.number));
    let clusters = outbound_clusters(selection, generated, ports);
    generated.clusters.push(ClusterBatch { clusters, context: Some(CONTEXT) });
}

fn virtual_outbound(selection: &Selection) -> SitedListener {
    let site = socket_site(VIRTUAL_OUTBOUND.to_owned(), CAPTURE_PORT, CONTEXT, Knowledge::Open);
    let chain = |body, cluster| bare_chain(selection, Site::new(&site, ROLE, body, 0, Protocol::Tcp), cluster);
    let black_hole =
        json!({"name": "virtualOutbound-blackhole", "filter_chain_match": {"destination_port": CAPTURE_PORT}});
    let catch_all = json!({"name": "virtualOutbound-catchall-tcp"});
    let chains = vec![chain(black_hole, BLACK_HOLE), chain(catch_all, unknown_traffic(selection))];
    let mut capture = listener(&site, "0.0.0.0", chains);
    capture.listener.body["use_original_dst"] = true.into();
    capture
}

fn unknown_traffic(selection: &Selection) -> &'static str {
    let is_closed =
        selection.sidecar.and_then(|sidecar| sidecar.registry_only).unwrap_or(selection.mesh.config.is_registry_only());
    if is_closed { BLACK_HOLE } else { PASSTHROUGH }
}

fn outbound_listener(
    selection: &Selection,
    port: u16,
    address: Option<IpAddr>,
    members: &Members,
) -> (SitedListener, Option<Routes>) {
    let bind = address.map_or_else(|| "0.0.0.0".to_owned(), |address| address.to_string());
    let site = socket_site(format!("{bind}_{port}"), port, CONTEXT, Knowledge::Open);
    let has_dynamic_dns = |service: &Service| service.has_dynamic_dns && service.host.starts_with('*');
    let mut chains = Vec::new();
    let mut matches = HashSet::new();
    for &(service, protocol) in members.iter().filter(|(_, protocol)| !protocol.is_http()) {
        let sni = (address.is_none() && matches!(protocol, Protocol::Https | Protocol::Tls)).then_some(&service.host);
        if matches.insert(sni) {
            let body = sni.map_or_else(|| json!({}), |host| json!({"filter_chain_match": {"server_names": [host]}}));
            let site =
                Site { has_dynamic_dns: has_dynamic_dns(service), ..Site::new(&site, ROLE, body, port, protocol) };
            chains.push(tcp_chain(
                selection,
                site,
                &format!("outbound|{port}||{}", service.host),
                &tcp_destination(selection, service, port),
            ));
        }
    }
    let http: Members = members
        .iter()
        .copied()
        .filter(|(_, protocol)| protocol.is_http() || *protocol == Protocol::Undeclared)
        .collect();
    let mut routes = None;
    if let Some(&(first, protocol)) = http.first() {
        let name = if address.is_some() { format!("{}:{port}", first.host) } else { port.to_string() };
        routes = Some(outbound_routes(selection, &name, port, &http));
        let body =
            json!({"filter_chain_match": {"transport_protocol": "raw_buffer", "application_protocols": PLAIN_HTTP}});
        let has_dynamic_dns = http.iter().any(|(service, _)| has_dynamic_dns(service));
        chains.insert(
            0,
            http_chain(selection, Site { has_dynamic_dns, ..Site::new(&site, ROLE, body, port, protocol) }, rds(&name)),
        );
    }
    if !matches.contains(&None) {
        chains.push(passthrough_chain(selection, &site));
    }
    let mut built = listener(&site, &bind, chains);
    built.listener.body["bind_to_port"] = false.into();
    (built, routes)
}

fn passthrough_chain(selection: &Selection, listener: &ListenerSite) -> Chain {
    let site = Site::new(listener, ROLE, json!({"name": "PassthroughFilterChain"}), 0, Protocol::Tcp);
    Chain { is_default: true, ..bare_chain(selection, site, unknown_traffic(selection)) }
}

fn outbound_routes(selection: &Selection, name: &str, port: u16, members: &Members) -> Routes {
    let mut taken = HashSet::from(["*".to_owned()]);
    let mut hosts = Vec::new();
    for (service, _) in members {
        let mut domains = vec![service.host.clone()];
        if let Some(stem) = service.host.strip_suffix(".svc.cluster.local") {
            domains.extend((service.namespace == selection.proxy.namespace).then(|| service.name.clone()));
            domains.extend([stem.to_owned(), format!("{stem}.svc")]);
        }
        domains.retain(|domain| taken.insert(domain.clone()));
        let mut routes = mesh_routes(selection, service, port);
        if routes.is_empty() {
            routes.push(default_route(selection.mesh, &cluster_for(selection, &service.host, Some(port), "", port)));
        }
        hosts.extend((!domains.is_empty()).then(|| virtual_host(format!("{}:{port}", service.host), domains, routes)));
    }
    let (fallback, route) = match unknown_traffic(selection) {
        PASSTHROUGH => ("allow_any", catch_all("allow_any", PASSTHROUGH)),
        _ => ("block_all", json!({"name": "block_all", "match": {"prefix": "/"}, "direct_response": {"status": 502}})),
    };
    hosts.push(virtual_host(fallback.to_owned(), vec!["*".to_owned()], vec![route]));
    let site = RouteSite::new(name.to_owned(), CONTEXT, name.parse().into_iter().collect(), Knowledge::Open);
    Routes::Plain(site, route_configuration(name, hosts))
}
