//! The ports that something asks for and nothing declares.

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_mesh::{Proxy, Role};
use chainproof_resources::names::{INBOUND_CAPTURE_PORT, OUTBOUND_CAPTURE_PORT};
use chainproof_resources::{ApplyTo, Context, Mode, Operation, Patch, Plugin, Protocol, Service, ServicePort};
use chainproof_xds::proto;

use crate::config::{Connection, Wire};
use crate::select::Patches;

/// What can ask for a port or a host.
pub struct Demand<'a> {
    pub proxy: &'a Proxy,
    /// Whether the input has the proxy's pods, so that a selector that misses them is meant for others.
    pub has_workload: bool,
    pub connections: &'a [Connection],
    pub patches: &'a Patches,
    pub plugins: &'a [&'a Arc<Plugin>],
}

/// A port that a patch or a plugin names.
struct NamedPort {
    number: u16,
    /// Whether the patch is anchored on a filter that only TCP chains have.
    is_tcp: bool,
}

/// A port to assume, and the connection that it is for.
pub struct Gap {
    pub port: u16,
    pub protocol: Protocol,
    pub connection: Connection,
}

impl Demand<'_> {
    /// The connections that will be made to this side of the proxy.
    pub fn connections_to(&self, role: Role) -> &[Connection] {
        if self.proxy.role == role { self.connections } else { &[] }
    }

    /// The ports to assume for `role`: those dialled, and with nothing declared, those that resources name.
    pub fn gaps(&self, role: Role, declared: &BTreeSet<u16>, usual_port: u16) -> Vec<Gap> {
        let dialled = self.connections_to(role);
        let mut wanted: Vec<_> = dialled.iter().filter(|connection| connection.port.is_some()).cloned().collect();
        if declared.is_empty() {
            let mut ports = self.named_ports(role);
            if ports.is_empty() && wanted.is_empty() {
                ports.push(NamedPort { number: usual_port, is_tcp: false });
            }
            let template = dialled.first().cloned().unwrap_or_default();
            for port in ports {
                let protocol = template.protocol.or(port.is_tcp.then_some(Wire::Tcp));
                wanted.push(Connection { port: Some(port.number), protocol, ..template.clone() });
            }
        }

        let mut taken: BTreeSet<_> = declared.iter().copied().chain(self.ports_of_added_listeners()).collect();
        let mut gaps = Vec::new();
        for connection in wanted {
            let Some(port) = connection.port else { continue };
            if taken.insert(port) {
                let protocol = if connection.protocol == Some(Wire::Tcp) { Protocol::Tcp } else { Protocol::Http };
                gaps.push(Gap { port, protocol, connection });
            }
        }
        gaps
    }

    fn ports_of_added_listeners(&self) -> impl Iterator<Item = u16> {
        let additions = self.patches.to(ApplyTo::Listener).filter(|patch| patch.operation == Operation::Add);
        additions.filter_map(|patch| proto::port(&patch.value["address"]["socket_address"]["port_value"]))
    }

    /// The ports in the match blocks that can apply to `role`.
    fn named_ports(&self, role: Role) -> Vec<NamedPort> {
        let patches = self.patches.in_force.iter();
        let in_context = patches.filter(|patch| [Context::Any, role.context()].contains(&patch.matches.context));
        let mut named: Vec<_> = in_context.filter_map(|patch| port_of(patch)).collect();
        let side = if role == Role::SidecarInbound { Mode::Server } else { Mode::Client };
        let selectors = self.plugins.iter().flat_map(|plugin| &plugin.traffic).filter(|entry| entry.mode.covers(side));
        let ports = selectors.flat_map(|entry| &entry.ports).filter_map(|port| u16::try_from(port.number).ok());
        named.extend(ports.map(|number| NamedPort { number, is_tcp: false }));
        let is_all_tcp = !named.is_empty() && named.iter().all(|port| port.is_tcp);
        if is_all_tcp {
            named.push(NamedPort { number: 8080, is_tcp: false });
        }
        named
    }
}

/// The port of a patch for TCP chains that names none.
const SOME_TCP_PORT: u16 = 9000;

/// The first port in a patch's match, as a number or at the end of a name, that is not a capture port.
fn port_of(patch: &Patch) -> Option<NamedPort> {
    let mut numbers = Vec::new();
    let mut names = Vec::new();
    if let Some(listener) = &patch.matches.listener {
        numbers.extend([listener.port_number, listener.filter_chain.destination_port]);
        names.push(&listener.name);
    }
    if let Some(routes) = &patch.matches.route_configuration {
        numbers.push(routes.port_number);
        names.extend([&routes.name, &routes.vhost.name]);
    }
    numbers.extend(names.iter().find_map(|name| name.rsplit(['_', '.', ':', '|']).next()?.parse::<u32>().ok()));

    let mut ports = numbers.into_iter().filter_map(|number| u16::try_from(number).ok());
    let port = ports.find(|port| ![0, OUTBOUND_CAPTURE_PORT, INBOUND_CAPTURE_PORT].contains(port));
    let is_tcp =
        patch.apply_to == ApplyTo::NetworkFilter && patch.anchor().is_some_and(|anchor| anchor.ends_with("_proxy"));
    match port {
        Some(number) => Some(NamedPort { number, is_tcp }),
        None if is_tcp => Some(NamedPort { number: SOME_TCP_PORT, is_tcp }),
        None => None,
    }
}

impl Gap {
    pub fn service_port(&self) -> ServicePort {
        ServicePort::plain(self.port, self.protocol)
    }

    /// The service that would have declared it.
    pub fn service(&self, namespace: &str) -> Service {
        let mut service = Service::assumed(namespace, &format!("upstream-{}", self.port), vec![self.service_port()]);
        if let Some(host) = self.connection.hostname() {
            service.host = host.to_owned();
        }
        service
    }
}
