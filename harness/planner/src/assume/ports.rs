//! The ports that something asks for and nothing declares.

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_mesh::{Proxy, Role};
use chainproof_resources::{ApplyTo, Context, Mode, Operation, Patch, Plugin, Protocol, Service, ServicePort};
use chainproof_xds::proto;

use crate::config::{Connection, Wire};
use crate::select::Patches;

/// What can ask for a port or a host.
pub struct Wanted<'a> {
    pub proxy: &'a Proxy,
    /// Whether the input has the proxy's pods. It then has all that is meant for them.
    pub has_workload: bool,
    /// Whether only a connection can ask.
    pub is_literal: bool,
    pub connections: &'a [Connection],
    pub patches: &'a Patches,
    pub plugins: &'a [&'a Arc<Plugin>],
}

pub struct Gap {
    pub port: u16,
    pub protocol: Protocol,
    pub connection: Connection,
}

impl Wanted<'_> {
    /// The ports to assume for `role`: those dialled, and with nothing declared, those that resources name.
    pub fn gaps(&self, role: Role, declared: &BTreeSet<u16>, usual: u16) -> Vec<Gap> {
        let dialled = if self.proxy.role == role { self.connections } else { &[] };
        let mut wanted: Vec<_> = dialled.iter().filter(|connection| connection.port.is_some()).cloned().collect();
        if declared.is_empty() && !(self.is_literal && dialled.iter().all(|connection| connection.host.is_none())) {
            let mut ports = self.named_ports(role);
            if ports.is_empty() && wanted.is_empty() {
                ports.push((usual, None));
            }
            let template = dialled.first().cloned().unwrap_or_default();
            wanted.extend(ports.into_iter().map(|(port, wire)| Connection {
                port: Some(port),
                protocol: template.protocol.or(wire),
                ..template.clone()
            }));
        }
        let additions = self.patches.to(ApplyTo::Listener).filter(|patch| patch.operation == Operation::Add);
        let added = additions.filter_map(|patch| proto::port(&patch.value["address"]["socket_address"]["port_value"]));
        let mut taken: BTreeSet<_> = declared.iter().copied().chain(added).collect();
        let gap = |connection: Connection| {
            let port = connection.port.filter(|&port| taken.insert(port))?;
            let protocol = if connection.protocol == Some(Wire::Tcp) { Protocol::Tcp } else { Protocol::Http };
            Some(Gap { port, protocol, connection })
        };
        wanted.into_iter().filter_map(gap).collect()
    }

    /// The ports in the match blocks that can apply to `role`.
    fn named_ports(&self, role: Role) -> Vec<(u16, Option<Wire>)> {
        let patches = self.patches.in_force.iter();
        let in_context = patches.filter(|patch| [Context::Any, role.context()].contains(&patch.matches.context));
        let mut named: Vec<_> = in_context.filter_map(|patch| port_of(patch)).collect();
        let side = if role == Role::SidecarInbound { Mode::Server } else { Mode::Client };
        let selectors = self.plugins.iter().flat_map(|plugin| &plugin.traffic).filter(|entry| entry.mode.covers(side));
        let ports = selectors.flat_map(|entry| &entry.ports).filter_map(|port| u16::try_from(port.number).ok());
        named.extend(ports.map(|port| (port, None)));
        let is_all_tcp = !named.is_empty() && named.iter().all(|(_, wire)| wire.is_some());
        if is_all_tcp {
            named.push((8080, None));
        }
        named
    }
}

/// The port that a patch names, and TCP where it is anchored on a TCP filter.
fn port_of(patch: &Patch) -> Option<(u16, Option<Wire>)> {
    let (listener, routes) = (patch.matches.listener.as_ref(), patch.matches.route_configuration.as_ref());
    let names = [listener.map(|l| &l.name), routes.map(|r| &r.name), routes.map(|r| &r.vhost.name)];
    let in_name = names.into_iter().flatten().find_map(|name| name.rsplit(['_', '.', ':', '|']).next()?.parse().ok());
    let numbers = [
        listener.map(|l| l.port_number),
        listener.map(|l| l.filter_chain.destination_port),
        routes.map(|r| r.port_number),
        in_name,
    ];
    let mut ports = numbers.into_iter().flatten().filter_map(|number| u16::try_from(number).ok());
    let port = ports.find(|port| ![0, 15001, 15006].contains(port));
    let anchor = patch.anchor().filter(|_| patch.apply_to == ApplyTo::NetworkFilter);
    let wire = anchor.filter(|anchor| anchor.ends_with("_proxy")).map(|_| Wire::Tcp);
    Some((port.or(wire.map(|_| 9000))?, wire))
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
