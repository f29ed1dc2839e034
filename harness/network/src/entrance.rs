//! A connection as it comes to an Envoy, and the listener that takes it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use chainproof_mesh::{Proxy, Role};
use chainproof_planner::config::{Config, Listener, Peer};
use chainproof_resources::names::{VIRTUAL_INBOUND, VIRTUAL_OUTBOUND, WAYPOINT_MAIN};
use chainproof_xds::proto::text;

use crate::{Destination, Pod};

#[derive(Clone)]
pub struct Entrance {
    pub pod: Arc<Pod>,
    pub proxy: Proxy,
    pub destination: Destination,
    /// The client's address. It has an identity only behind a tunnel: any other is in a certificate.
    pub source: Peer,
    pub is_tunnelled: bool,
}

impl Entrance {
    /// The address that the proxy sees as the one that was dialled.
    pub fn local_address(&self) -> SocketAddr {
        // A sidecar's plan has this in place of an address that the input does not give.
        let is_placeholder = self.is_tunnelled && self.proxy.role == Role::SidecarInbound && !self.pod.is_running;
        if is_placeholder { (Proxy::SOME_ADDRESS, self.destination.port()).into() } else { self.destination.address }
    }

    /// The index of the listener: one on the very address, else one on the port, else the one that captures the rest.
    pub fn listener(&self, config: &Config) -> Option<usize> {
        let named = |name| config.listeners.iter().position(|listener| listener.name() == name);
        if self.is_tunnelled {
            return named(WAYPOINT_MAIN);
        }
        let role = self.proxy.role;
        let address = self.destination.address;
        let on_port = || {
            let listeners = config.listeners.iter().enumerate();
            listeners.filter(move |(_, listener)| listener.port() == Some(address.port()) && is_on_side(listener, role))
        };
        let bound = |is_it: &dyn Fn(IpAddr) -> bool| {
            on_port().find(|(_, listener)| bound_address(listener).is_some_and(is_it)).map(|(index, _)| index)
        };
        let own = bound(&|bound| bound == address.ip()).or_else(|| bound(&|bound| bound.is_unspecified()));
        match role {
            Role::SidecarOutbound => own.or_else(|| named(VIRTUAL_OUTBOUND)),
            Role::SidecarInbound => on_port().next().map(|(index, _)| index).or_else(|| named(VIRTUAL_INBOUND)),
            Role::Gateway => own,
            Role::Waypoint => None,
        }
    }
}

fn bound_address(listener: &Listener) -> Option<IpAddr> {
    text(&listener.body["address"]["socket_address"]["address"]).parse().ok()
}

fn is_on_side(listener: &Listener, role: Role) -> bool {
    let is_inbound = listener.body["traffic_direction"] == "INBOUND";
    let is_stream = listener.body["address"]["socket_address"]["protocol"] != "UDP";
    is_stream && (!role.is_sidecar() || is_inbound == (role == Role::SidecarInbound))
}
