//! Where a client goes to reach a filter chain.

use std::fmt;

use chainproof_mesh::Role;
use chainproof_planner::config::{Chain, Config, Listener};
use chainproof_resources::names::{TUNNEL_END, TUNNEL_START, VIRTUAL_INBOUND, VIRTUAL_OUTBOUND, WAYPOINT_MAIN};
use chainproof_xds::proto::{items, text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entrance {
    /// `None` on a catch-all.
    pub port: Option<u16>,
    /// Its server names, or the one service that it is for.
    pub names: Vec<String>,
}

impl Entrance {
    /// The chains that a proxy in this role takes connections on.
    pub fn all(config: &Config, role: Role) -> impl Iterator<Item = (Self, &Chain)> {
        let listeners = config.listeners.iter().filter(move |listener| match role {
            Role::Waypoint => listener.name() == WAYPOINT_MAIN,
            _ if [TUNNEL_END, WAYPOINT_MAIN, TUNNEL_START].contains(&listener.name()) => false,
            Role::Gateway => listener.body["address"]["socket_address"]["protocol"] != "UDP",
            side => is_inbound(listener) == (side == Role::SidecarInbound),
        });
        listeners
            .flat_map(move |listener| listener.chains.iter().map(move |chain| (Self::of(listener, chain, role), chain)))
    }

    pub fn of(listener: &Listener, chain: &Chain, role: Role) -> Self {
        if text(&chain.body["name"]).ends_with("-blackhole") {
            return Self { port: None, names: Vec::new() };
        }
        if role == Role::Waypoint {
            return Self::on_waypoint(chain);
        }
        let is_virtual = [VIRTUAL_INBOUND, VIRTUAL_OUTBOUND, WAYPOINT_MAIN].contains(&listener.name());
        let port = if is_virtual { chain.destination_port() } else { listener.port() };
        let mut names: Vec<_> =
            items(&chain.matches()["server_names"]).iter().map(|name| text(name).to_owned()).collect();
        let address = text(&listener.body["address"]["socket_address"]["address"]);
        if names.is_empty() && role == Role::SidecarOutbound && !["0.0.0.0", "::"].contains(&address) {
            names.extend(service_of(chain).map(str::to_owned));
        }
        Self { port, names }
    }

    /// A waypoint's chain for a service is named as `inbound-vip|<port>|<protocol>|<host>`.
    fn on_waypoint(chain: &Chain) -> Self {
        let parts: Vec<_> = text(&chain.body["name"]).split('|').collect();
        let [_, port, protocol, host] = parts[..] else {
            return Self { port: chain.destination_port(), names: Vec::new() };
        };
        // Older releases put the protocol behind the host.
        let service =
            if protocol.is_empty() { host.rsplit_once('-').map(|(host, _protocol)| host) } else { Some(host) };
        Self { port: port.parse().ok(), names: Vec::from_iter(service.map(str::to_owned)) }
    }
}

pub(crate) fn is_inbound(listener: &Listener) -> bool {
    listener.body["traffic_direction"] == "INBOUND" || [VIRTUAL_INBOUND, TUNNEL_END].contains(&listener.name())
}

/// The host of the service, for a chain on the listener for that service's address.
fn service_of(chain: &Chain) -> Option<&str> {
    chain.filters.iter().find_map(|filter| {
        let settings = filter.config();
        if let Some((host, _port)) = text(&settings["rds"]["route_config_name"]).rsplit_once(':') {
            return Some(host);
        }
        let outbound = |field| text(&settings[field]).strip_prefix("outbound|");
        let (_port_and_subset, host) = outbound("stat_prefix").or_else(|| outbound("cluster"))?.rsplit_once('|')?;
        Some(host)
    })
}

impl fmt::Display for Entrance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.port, self.names.first()) {
            (None, _) => f.write_str("other ports"),
            (Some(port), None) => write!(f, "port {port}"),
            (Some(port), Some(name)) => write!(f, "port {port} for {name}"),
        }
    }
}
