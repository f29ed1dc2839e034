//! The chains that a proxy's clients can reach, and where each of them would have to go.

use std::net::IpAddr;

use chainproof_mesh::Role;
use chainproof_resources::names::{TUNNEL_END, VIRTUAL_INBOUND, VIRTUAL_OUTBOUND, WAYPOINT_MAIN};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::{Chain, Config, Filter, Listener};

/// A chain, and where a client would go to reach it.
pub struct Offer<'a> {
    /// The index of the chain's listener.
    pub listener: usize,
    pub chain: &'a Chain,
    /// `None` on a catch-all.
    pub port: Option<u16>,
    pub address: Option<IpAddr>,
    /// Whether its listener takes that address alone.
    pub is_bound: bool,
    /// The one service that it is for.
    pub service: Option<&'a str>,
}

pub fn offers(config: &Config, role: Role) -> impl Iterator<Item = Offer<'_>> {
    let listeners = config.listeners.iter().enumerate().filter(move |(_, listener)| serves(listener, role));
    listeners.flat_map(move |(index, listener)| {
        let chains = listener.chains.iter().filter(|chain| !text(&chain.body["name"]).ends_with("-blackhole"));
        chains.map(move |chain| match role {
            Role::Waypoint => waypoint_offer(index, listener, chain),
            _ => socket_offer(index, listener, chain, role),
        })
    })
}

fn serves(listener: &Listener, role: Role) -> bool {
    let is_inbound = listener.body["traffic_direction"] == "INBOUND" || listener.name() == VIRTUAL_INBOUND;
    let is_tcp = listener.port().is_some()
        && listener.name() != TUNNEL_END
        && listener.body["address"]["socket_address"]["protocol"] != "UDP";
    match role {
        Role::Gateway => is_tcp,
        Role::SidecarInbound => is_tcp && is_inbound,
        Role::SidecarOutbound => is_tcp && !is_inbound,
        Role::Waypoint => listener.name() == WAYPOINT_MAIN,
    }
}

/// A waypoint's chain is named for its port and service, and the listener's matcher has the service's address.
fn waypoint_offer<'a>(index: usize, listener: &'a Listener, chain: &'a Chain) -> Offer<'a> {
    let name = text(&chain.body["name"]);
    let (port, service) = match name.split('|').collect::<Vec<_>>()[..] {
        // Older releases put the protocol behind the host.
        [_, port, "", host] => (port.parse().ok(), host.rsplit_once('-').map(|(host, _protocol)| host)),
        [_, port, _, host] => (port.parse().ok(), Some(host)),
        _ => (chain.destination_port(), None),
    };
    Offer { listener: index, chain, port, address: matched_address(listener, name), is_bound: false, service }
}

/// The first address that the listener's matcher leads to this chain.
fn matched_address(listener: &Listener, chain_name: &str) -> Option<IpAddr> {
    let by_address = &listener.body["filter_chain_matcher"]["matcher_tree"]["custom_match"]["typed_config"];
    let range = items(&by_address["range_matchers"]).iter().find(|range| mentions(range, chain_name))?;
    specific_address(&range["ranges"][0]["address_prefix"])
}

fn socket_offer<'a>(index: usize, listener: &'a Listener, chain: &'a Chain, role: Role) -> Offer<'a> {
    let is_virtual = [VIRTUAL_INBOUND, VIRTUAL_OUTBOUND].contains(&listener.name());
    let port = if is_virtual { chain.destination_port() } else { listener.port() };
    let bound = specific_address(&listener.body["address"]["socket_address"]["address"]);
    let address = bound.or_else(|| specific_address(&chain.matches()["prefix_ranges"][0]["address_prefix"]));
    let is_for_one_service = role == Role::SidecarOutbound && bound.is_some();
    let service = if is_for_one_service { chain.filters.iter().find_map(service_of) } else { None };
    Offer { listener: index, chain, port, address, is_bound: bound.is_some(), service }
}

/// `None` for the wildcard address.
fn specific_address(value: &Value) -> Option<IpAddr> {
    text(value).parse().ok().filter(|address: &IpAddr| !address.is_unspecified())
}

/// The host in the name of a filter's routes, or of its cluster.
fn service_of(filter: &Filter) -> Option<&str> {
    if let Some((host, _port)) = text(&filter.config()["rds"]["route_config_name"]).rsplit_once(':') {
        return Some(host);
    }
    let outbound = |field| text(&filter.config()[field]).strip_prefix("outbound|");
    let cluster = outbound("stat_prefix").or_else(|| outbound("cluster"))?;
    cluster.rsplit_once('|').map(|(_port_and_subset, host)| host)
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| mentions(field, name)),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        leaf => leaf == name,
    }
}
