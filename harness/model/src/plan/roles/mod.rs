//! The listeners and clusters of each kind of proxy (L1 to L9).

mod gateway;
mod gateway_routes;
mod inbound;
mod outbound;
mod waypoint;

use std::collections::{BTreeSet, HashSet};

use chainproof_xds::proto::{self, any, text};
use serde_json::{Value, json};

use super::Planner;
use super::builtin::listener_filter;
use super::matching::{Knowledge, ListenerSite};
use super::patch::Built;
use crate::config::{Chain, Connection, Listener, Role, Wire};
use crate::manifest::{ApplyTo, Context, Operation, Protocol, Service, Sidecar, selects};
use crate::names::*;

/// The application protocols that the HTTP inspector finds.
const PLAIN_HTTP: &[&str] = &["http/1.1", "h2c"];

pub(super) fn build(planner: &Planner) -> (Vec<Listener>, Vec<Value>) {
    let (listeners, mut clusters) = match planner.proxy.role {
        Role::Gateway => gateway::build(planner),
        Role::Waypoint => waypoint::build(planner),
        Role::SidecarInbound | Role::SidecarOutbound => {
            let (inbound, outbound) = (inbound::build(planner), outbound::build(planner));
            ([inbound.0, outbound.0].concat(), [outbound.1, inbound.1].concat())
        }
    };
    // The control plane keeps the first cluster of a name.
    let mut names = HashSet::new();
    clusters.retain(|cluster| names.insert(text(&cluster["name"]).to_owned()));
    (listeners, clusters)
}

fn socket_site(name: String, port: u16, context: Context, knowledge: Knowledge) -> ListenerSite {
    ListenerSite { name, port: Some(port), context, knowledge }
}

/// A listener with the inspectors that its chains need.
fn listener(site: &ListenerSite, address: &str, chains: Vec<Chain>) -> Built {
    let direction = if site.context == Context::SidecarInbound { "INBOUND" } else { "OUTBOUND" };
    let body = match site.port {
        Some(port) => {
            json!({"name": site.name, "address": {"socket_address": {"address": address, "port_value": port}}, "traffic_direction": direction})
        }
        None => json!({"name": site.name, "internal_listener": {}, "traffic_direction": direction}),
    };
    let some_chain = |test: &dyn Fn(&Value) -> bool| chains.iter().any(|chain| test(chain.matches()));
    let mut listener_filters = Vec::new();
    let is_protocol_matched = |matches: &Value| matches.get("application_protocols").is_some();
    if some_chain(&|matches| {
        matches.get("server_names").is_some() || matches["transport_protocol"] == "tls" || is_protocol_matched(matches)
    }) {
        listener_filters.push(listener_filter("tls_inspector", TLS_INSPECTOR_TYPE));
    }
    if some_chain(&|matches| is_protocol_matched(matches) && matches["transport_protocol"] != "tls") {
        listener_filters.push(listener_filter("http_inspector", HTTP_INSPECTOR_TYPE));
    }
    Built { site: site.clone(), listener: Listener { body, listener_filters, chains } }
}

fn original_destination() -> crate::config::Filter {
    listener_filter("original_dst", "envoy.extensions.filters.listener.original_dst.v3.OriginalDst")
}

fn tls_socket(is_mutual: bool, is_http: bool) -> Value {
    let protocols = if is_http { json!({"alpn_protocols": ["h2", "http/1.1"]}) } else { json!({}) };
    let context = json!({"common_tls_context": protocols, "require_client_certificate": is_mutual});
    json!({"name": TLS_SOCKET, "typed_config": any(DOWNSTREAM_TLS_TYPE, context)})
}

/// A port that the input does not declare.
struct Gap {
    port: u16,
    protocol: Protocol,
    connection: Connection,
}

impl<'a> Planner<'a> {
    /// The ports to fill in for `role`: those dialled, and with nothing declared, those that resources name.
    fn gaps(&self, role: Role, declared: &BTreeSet<u16>, usual: &[u16]) -> Vec<Gap> {
        let own: Vec<_> = self.options.connections.iter().filter(|_| self.proxy.role == role).cloned().collect();
        let mut wanted: Vec<_> = own.iter().filter(|connection| connection.port.is_some()).cloned().collect();
        if declared.is_empty() {
            let template = own.first().cloned().unwrap_or_default();
            let mut ports = self.named_ports(role);
            if ports.is_empty() && own.iter().all(|connection| connection.port.is_none()) {
                ports.extend(usual.iter().map(|&port| (port, None)));
            }
            wanted.extend(ports.into_iter().map(|(port, wire)| Connection {
                port: Some(port),
                protocol: template.protocol.or(wire),
                ..template.clone()
            }));
        }
        let additions = self.patches_to(ApplyTo::Listener).filter(|patch| patch.operation == Operation::Add);
        let added = additions.filter_map(|patch| proto::port(&patch.value["address"]["socket_address"]["port_value"]));
        let mut taken: BTreeSet<_> = declared.iter().copied().chain(added).collect();
        let gap = |connection: Connection| {
            let port = connection.port.filter(|&port| taken.insert(port))?;
            if self.proxy.role == role {
                self.fill(format!("a listener for port {port}, which nothing declares"));
            }
            let protocol = if connection.protocol == Some(Wire::Tcp) { Protocol::Tcp } else { Protocol::Http };
            Some(Gap { port, protocol, connection })
        };
        wanted.into_iter().filter_map(gap).collect()
    }

    /// The ports in the match blocks that can apply to `role`, and TCP where a patch is anchored on a TCP filter.
    fn named_ports(&self, role: Role) -> Vec<(u16, Option<Wire>)> {
        let mut named = Vec::new();
        for patch in self.patches.iter().filter(|patch| super::matching::context(patch, role.context()).is_ok()) {
            let (listener, routes) = (patch.matches.listener.as_ref(), patch.matches.route_configuration.as_ref());
            let names = [listener.map(|l| &l.name), routes.map(|r| &r.name), routes.map(|r| &r.vhost.name)];
            let in_name =
                names.into_iter().flatten().find_map(|name| name.rsplit(['_', '.', ':', '|']).next()?.parse().ok());
            let numbers = [
                listener.map(|l| l.port_number),
                listener.map(|l| l.filter_chain.destination_port),
                routes.map(|r| r.port_number),
                in_name,
            ];
            let anchor = patch.anchor().filter(|_| patch.apply_to == ApplyTo::NetworkFilter);
            let wire = anchor.filter(|anchor| anchor.ends_with("_proxy")).map(|_| Wire::Tcp);
            let port = numbers
                .into_iter()
                .flatten()
                .filter_map(|port| u16::try_from(port).ok())
                .find(|port| ![0, 15001, 15006].contains(port));
            named.extend(port.or(wire.map(|_| 9000)).map(|port| (port, wire)));
        }
        let side =
            if role == Role::SidecarInbound { crate::manifest::Mode::Server } else { crate::manifest::Mode::Client };
        let selectors = self
            .attached_plugins(None)
            .into_iter()
            .flat_map(|plugin| &plugin.traffic)
            .filter(|entry| entry.mode.covers(side));
        named.extend(
            selectors.flat_map(|entry| &entry.ports).filter_map(|port| Some((port.number.try_into().ok()?, None))),
        );
        if named.iter().all(|(_, wire)| wire.is_some()) && !named.is_empty() {
            named.push((8080, None));
        }
        named
    }

    /// The services that select the proxy's pod.
    fn own_services(&self) -> impl Iterator<Item = &'a Service> {
        let services =
            self.mesh.store.services_by_namespace.get(&self.proxy.namespace).iter().map(|service| &**service);
        services.filter(|service| !service.selector.is_empty() && selects(&service.selector, &self.proxy.labels))
    }

    fn target_port(&self, port: &crate::manifest::ServicePort) -> u16 {
        let pods = self.mesh.store.workloads.get(&self.proxy.namespace).iter();
        let mut own = pods.filter(|pod| selects(&self.proxy.labels, &pod.labels));
        port.target_name
            .as_ref()
            .and_then(|name| own.find_map(|pod| pod.named_ports.get(name).copied()))
            .unwrap_or(port.target)
    }

    /// The Sidecar that selects the proxy, else its namespace's default, else the mesh's.
    fn sidecar(&self) -> Option<&'a Sidecar> {
        let within = |namespace: &str| self.mesh.store.sidecars.get(namespace).iter().map(|sidecar| &**sidecar);
        let default_of = |namespace| within(namespace).find(|sidecar| sidecar.selector.is_empty());
        let selecting =
            within(&self.proxy.namespace).find(|s| !s.selector.is_empty() && selects(&s.selector, &self.proxy.labels));
        selecting.or_else(|| default_of(&self.proxy.namespace)).or_else(|| default_of(&self.mesh.root_namespace))
    }
}

impl Gap {
    /// The service that would have declared it.
    fn service(&self, namespace: &str) -> Service {
        let port = crate::manifest::ServicePort {
            number: self.port,
            target: self.port,
            target_name: None,
            protocol: self.protocol,
        };
        let mut service = Service::assumed(namespace, &format!("upstream-{}", self.port), vec![port]);
        if let Some(host) = self.connection.hostname() {
            service.host = host.to_owned();
        }
        service
    }
}

impl Role {
    /// S8.
    pub fn context(self) -> Context {
        match self {
            Self::Gateway => Context::Gateway,
            Self::SidecarOutbound => Context::SidecarOutbound,
            Self::SidecarInbound | Self::Waypoint => Context::SidecarInbound,
        }
    }
}
