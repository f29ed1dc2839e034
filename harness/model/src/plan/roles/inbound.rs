//! A sidecar's `virtualInbound` listener (L4, L5).

use std::collections::BTreeMap;

use chainproof_xds::proto::{compact, object};
use serde_json::{Value, json};

use super::{PLAIN_HTTP, listener, original_destination, socket_site, tls_socket};
use crate::config::{Chain, Listener, Role};
use crate::manifest::{Context, MtlsMode, Protocol, selects};
use crate::names::VIRTUAL_INBOUND;
use crate::plan::Planner;
use crate::plan::builtin::listener_filter;
use crate::plan::chain::Site;
use crate::plan::clusters::{BLACK_HOLE, plain_cluster};
use crate::plan::matching::{Knowledge, ListenerSite, RouteSite};
use crate::plan::patch::Cluster;
use crate::plan::routes::{catch_all, route_configuration, virtual_host};

const CAPTURE_PORT: u16 = 15006;
const PASSTHROUGH: &str = "InboundPassthroughCluster";
const MESH_HTTP: &[&str] = &["istio-http/1.0", "istio-http/1.1", "istio-h2"];
const MESH_TCP: &[&str] = &["istio-peer-exchange", "istio"];
const MESH_ANY: &[&str] = &["istio", "istio-peer-exchange", "istio-http/1.0", "istio-http/1.1", "istio-h2"];

struct Port {
    service_port: u16,
    protocol: Protocol,
    hosts: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Raw,
    /// Passed on to the application as it is.
    Tls,
    Mtls,
}

/// L5: whether it is HTTP, the transport, and the application protocols of each chain.
fn variants(mode: MtlsMode, protocol: Protocol) -> &'static [(bool, Transport, &'static [&'static str])] {
    use Transport::*;
    match (mode, protocol) {
        (MtlsMode::Strict, Protocol::Undeclared) => &[(true, Mtls, MESH_HTTP), (false, Mtls, &[])],
        (MtlsMode::Strict, _) if protocol.is_http() => &[(true, Mtls, &[])],
        (MtlsMode::Strict, _) => &[(false, Mtls, &[])],
        (MtlsMode::Disable, Protocol::Undeclared) => &[(true, Raw, PLAIN_HTTP), (false, Raw, &[])],
        (MtlsMode::Disable, _) if protocol.is_http() => &[(true, Raw, &[])],
        (MtlsMode::Disable, _) => &[(false, Raw, &[])],
        (_, Protocol::Undeclared) => &[
            (true, Mtls, MESH_HTTP),
            (true, Raw, PLAIN_HTTP),
            (false, Mtls, MESH_TCP),
            (false, Raw, &[]),
            (false, Tls, &[]),
        ],
        _ if protocol.is_http() => &[(true, Mtls, MESH_ANY), (true, Raw, &[])],
        _ => &[(false, Mtls, MESH_ANY), (false, Tls, &[]), (false, Raw, &[])],
    }
}

pub(super) fn build(planner: &Planner) -> (Vec<Listener>, Vec<Value>) {
    let mut ports = planner.inbound_ports();
    let knowledge = if ports.is_empty() { Knowledge::Filled } else { Knowledge::Declared };
    for gap in planner.gaps(Role::SidecarInbound, &ports.keys().copied().collect(), &[8080]) {
        ports.insert(gap.port, Port { service_port: gap.port, protocol: gap.protocol, hosts: Vec::new() });
    }
    let site = socket_site(VIRTUAL_INBOUND.to_owned(), CAPTURE_PORT, Context::SidecarInbound, knowledge);
    let (mode, port_modes) = planner.mtls_modes();
    let black_hole =
        json!({"name": "virtualInbound-blackhole", "filter_chain_match": {"destination_port": CAPTURE_PORT}});
    let mut chains =
        vec![planner.bare_chain(Site::new(&site, Role::SidecarInbound, black_hole, 0, Protocol::Tcp), BLACK_HOLE)];
    chains.extend(planner.inbound_chains(&site, mode, None, None));
    for (&target, &mode) in port_modes.iter().filter(|(target, _)| !ports.contains_key(target)) {
        chains.extend(planner.inbound_chains(&site, mode, Some(target), None));
    }
    for (&target, port) in &ports {
        chains.extend(planner.inbound_chains(
            &site,
            port_modes.get(&target).copied().unwrap_or(mode),
            Some(target),
            Some(port),
        ));
    }
    let mut built = listener(&site, "0.0.0.0", chains);
    if planner.proxy.metadata.get("INTERCEPTION_MODE").is_some_and(|mode| mode == "TPROXY") {
        built.listener.listener_filters.insert(
            0,
            listener_filter("original_src", "envoy.extensions.filters.listener.original_src.v3.OriginalSrc"),
        );
    }
    built.listener.listener_filters.insert(0, original_destination());

    let cluster = |(target, port): (u16, Port)| Cluster {
        served: port.hosts,
        ..plain_cluster(&format!("inbound|{target}||"), "ORIGINAL_DST", knowledge)
    };
    let clusters =
        ports.into_iter().map(cluster).chain([plain_cluster(PASSTHROUGH, "ORIGINAL_DST", knowledge)]).collect();
    (
        planner.patch_listeners(vec![built], Some(Context::SidecarInbound)),
        planner.patch_clusters(clusters, Context::SidecarInbound),
    )
}

impl Planner<'_> {
    /// By target port. A Sidecar's ingress list replaces what the Services declare.
    fn inbound_ports(&self) -> BTreeMap<u16, Port> {
        let mut ports = BTreeMap::new();
        let ingress = self.sidecar().map_or(&[][..], |sidecar| &sidecar.ingress);
        let of_services = self
            .own_services()
            .filter(|_| ingress.is_empty())
            .flat_map(|s| s.ports.iter().map(move |port| (port, Some(&s.host))));
        for (port, host) in ingress.iter().map(|port| (port, None)).chain(of_services) {
            let new = Port { service_port: port.number, protocol: port.protocol, hosts: Vec::new() };
            ports.entry(self.target_port(port)).or_insert(new).hosts.extend(host.cloned());
        }
        ports
    }

    /// The workload's mode, and those of single ports. The narrowest policy that sets a mode decides.
    fn mtls_modes(&self) -> (MtlsMode, BTreeMap<u16, MtlsMode>) {
        let within = |namespace: &str| self.mesh.store.peer_authentication.get(namespace).iter();
        let wide = |namespace| within(namespace).find(|policy| policy.attachment.selector.is_empty());
        let own = within(&self.proxy.namespace)
            .find(|p| !p.attachment.selector.is_empty() && selects(&p.attachment.selector, &self.proxy.labels));
        let mut modes = [own, wide(&self.proxy.namespace), wide(&self.mesh.root_namespace)]
            .into_iter()
            .flatten()
            .map(|p| p.spec.mtls.mode);
        let mode = modes.find(|mode| *mode != MtlsMode::Unset).unwrap_or(MtlsMode::Permissive);
        let ports = own.into_iter().flat_map(|policy| &policy.spec.port_level_mtls);
        (mode, ports.map(|(&port, mtls)| (port, if mtls.mode == MtlsMode::Unset { mode } else { mtls.mode })).collect())
    }

    /// Without a `port`, these are catch-all chains.
    fn inbound_chains(
        &self,
        listener: &ListenerSite,
        mode: MtlsMode,
        target: Option<u16>,
        port: Option<&Port>,
    ) -> Vec<Chain> {
        let (number, service_port) = (target.unwrap_or(0), port.map_or(0, |port| port.service_port));
        let protocol = port.map_or(Protocol::Undeclared, |port| port.protocol);
        let cluster = if port.is_some() { format!("inbound|{number}||") } else { PASSTHROUGH.to_owned() };
        let chain = |&(is_http, transport, protocols): &(bool, Transport, &[&str])| {
            let name = match (port, is_http) {
                (Some(_), _) => format!("0.0.0.0_{number}"),
                (None, true) => "virtualInbound-catchall-http".to_owned(),
                (None, false) => VIRTUAL_INBOUND.to_owned(),
            };
            let transport_name = if transport == Transport::Raw { "raw_buffer" } else { "tls" };
            let matches = compact(
                json!({"destination_port": target, "transport_protocol": transport_name, "application_protocols": protocols}),
            );
            let mut body = object([("name", name.into()), ("filter_chain_match", matches)]);
            if transport == Transport::Mtls {
                body["transport_socket"] = tls_socket(true, is_http);
            }
            if !is_http {
                return self.tcp_chain(
                    Site::new(listener, Role::SidecarInbound, body, service_port, protocol),
                    &cluster,
                    &cluster,
                );
            }
            let host = virtual_host(
                format!("inbound|http|{service_port}"),
                vec!["*".to_owned()],
                vec![catch_all("default", &cluster)],
            );
            let site = RouteSite::new(
                cluster.clone(),
                Context::SidecarInbound,
                port.map(|_| number).into_iter().collect(),
                listener.knowledge,
            );
            let routes = self.patch_routes(&site, route_configuration(&cluster, vec![host]));
            self.http_chain(
                Site::new(listener, Role::SidecarInbound, body, number, protocol),
                object([("route_config", routes)]),
            )
        };
        variants(mode, protocol).iter().map(chain).collect()
    }
}
