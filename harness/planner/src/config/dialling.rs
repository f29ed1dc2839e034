//! From what a user says about a connection to one that is complete, and the chain that it should reach.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};

use chainproof_mesh::Role;
use chainproof_resources::host_matches;
use chainproof_resources::names::{VIRTUAL_INBOUND, VIRTUAL_OUTBOUND, WAYPOINT_MAIN};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use super::{Chain, Config, Connection, Dial, Listener, Tls, Wire};

/// From TEST-NET-1. It stands for a pod or a load balancer in a PROXY header, and is never dialled.
const SOME_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 254));
const SOME_HOST: &str = "example.com";
const SOME_PORT: u16 = 8080;

/// A chain, and where a client would go to reach it.
struct Offer<'a> {
    listener: usize,
    chain: &'a Chain,
    /// `None` on a catch-all.
    port: Option<u16>,
    address: Option<IpAddr>,
    /// The one service that it is for.
    service: Option<&'a str>,
}

/// Reaching a proxy's chains as its clients would.
pub trait Dialling {
    /// The role that most of a real proxy's listeners suggest.
    fn apparent_role(&self) -> Role;

    /// Completes the connection. Without a port, it goes to the chain with the most of the user's filters.
    fn dial(&self, role: Role, wanted: &Connection) -> Option<Dial>;

    /// The ports that a proxy in this role listens on.
    fn ports(&self, role: Role) -> std::collections::BTreeSet<u16>;

    /// For a connection that reaches no listener.
    fn no_listener(&self, role: Role) -> String;

    /// A connection for each chain that has a port.
    fn ways_in(&self, role: Role) -> impl Iterator<Item = Connection>;
}

impl Dialling for Config {
    fn apparent_role(&self) -> Role {
        let has = |name| self.listeners.iter().any(|listener| listener.name() == name);
        match () {
            () if has(VIRTUAL_INBOUND) => Role::SidecarInbound,
            () if has(WAYPOINT_MAIN) => Role::Waypoint,
            () if has(VIRTUAL_OUTBOUND) => Role::SidecarOutbound,
            () => Role::Gateway,
        }
    }

    fn dial(&self, role: Role, wanted: &Connection) -> Option<Dial> {
        let host = wanted.hostname();
        let is_for_host =
            |offer: &Offer| offer.service.zip(host).is_none_or(|(service, host)| is_name_of(service, host));
        let offers =
            offers(self, role).filter(|o| o.port.zip(wanted.port).is_none_or(|(a, b)| a == b) && is_for_host(o));
        let routes: Routes = self.routes.iter().map(|routes| (text(&routes["name"]), routes)).collect();
        let offer = offers.min_by_key(|offer| Reverse(appeal(&routes, offer, role, wanted)))?;

        let protocol = wanted.protocol.unwrap_or(wire_of(offer.chain));
        let implied_tls =
            if wanted.sni.is_some() && tls_of(offer.chain) == Tls::None { Tls::Tls } else { tls_of(offer.chain) };
        let tls = wanted.tls.unwrap_or(implied_tls);
        let known = || offer.service.into_iter().chain(domains(&routes, offer.chain)).chain(server_names(offer.chain));
        let host =
            wanted.host.clone().or(wanted.sni.clone()).or_else(|| known().find(|name| *name != "*").map(concrete));
        let host = host.unwrap_or_else(|| SOME_HOST.to_owned());
        let hostname = host.split(':').next().unwrap_or_default();
        let accepted_sni = || match server_names(offer.chain).next() {
            Some(first) if !server_names(offer.chain).any(|name| host_matches(name, hostname)) => concrete(first),
            _ => hostname.to_owned(),
        };
        let usual_alpn: &[&str] = match (tls, protocol) {
            (Tls::Mtls, Wire::Http) if role != Role::Gateway => &["istio-http/1.1", "istio", "http/1.1"],
            (Tls::Mtls, Wire::Tcp) if role != Role::Gateway => &["istio-peer-exchange", "istio"],
            (Tls::Tls | Tls::Mtls, Wire::Http) => &["http/1.1"],
            _ => &[],
        };
        let mut dial = Dial {
            listener: offer.listener,
            chain: None,
            destination: (offer.address.unwrap_or(SOME_ADDRESS), wanted.port.or(offer.port).unwrap_or(SOME_PORT))
                .into(),
            protocol,
            sni: (tls != Tls::None)
                .then(|| wanted.sni.clone().unwrap_or_else(accepted_sni))
                .filter(|sni| !sni.is_empty()),
            alpn: wanted.alpn.clone().unwrap_or_else(|| usual_alpn.iter().map(|&name| name.to_owned()).collect()),
            tls,
            host,
            from: wanted.from.clone(),
        };
        let listener = &self.listeners[offer.listener];
        dial.chain = match listener.body.get("filter_chain_matcher") {
            // A waypoint's matcher leads to the chain that is named for the address and port.
            Some(_) => listener.chains.iter().position(|chain| std::ptr::eq(chain, offer.chain)),
            None => listener.pick_chain(&dial),
        };
        Some(dial)
    }

    fn ports(&self, role: Role) -> std::collections::BTreeSet<u16> {
        offers(self, role).filter_map(|offer| offer.port).collect()
    }

    fn no_listener(&self, role: Role) -> String {
        let ports = itertools::join(self.ports(role), ", ");
        let others = if ports.is_empty() { "It has none at all".to_owned() } else { format!("Its ports are: {ports}") };
        format!("this {role} has no listener for that connection. {others}")
    }

    fn ways_in(&self, role: Role) -> impl Iterator<Item = Connection> {
        let is_own = |offer: &Offer| offer.port.is_some() && offer.chain.body["name"] != "PassthroughFilterChain";
        offers(self, role).filter(is_own).map(|offer| Connection {
            port: offer.port,
            protocol: Some(wire_of(offer.chain)),
            host: offer.service.map(str::to_owned),
            sni: server_names(offer.chain).next().map(concrete),
            ..Connection::default()
        })
    }
}

fn appeal(routes: &Routes, offer: &Offer, role: Role, wanted: &Connection) -> impl Ord + use<> {
    let chain = offer.chain;
    let name = wanted.sni.as_deref().or(wanted.hostname());
    let names_it = |name| {
        let mut patterns = server_names(chain).chain(domains(routes, chain));
        offer.service.is_some() || patterns.any(|pattern| pattern != "*" && host_matches(pattern, name))
    };
    let users_filters = chain.all_filters().filter(|(_, filter)| filter.origin.source.is_users()).count();
    let (is_named, takes_any_name) =
        (name.is_some_and(names_it), name.is_some() && server_names(chain).next().is_none());
    (
        (offer.port.is_some(), is_named, !chain.is_default),
        wanted.protocol.is_none_or(|protocol| protocol == wire_of(chain)),
        wanted.tls.is_none_or(|tls| (tls == Tls::None) == (tls_of(chain) == Tls::None)),
        is_named || takes_any_name,
        if wanted.port.is_none() { (users_filters, chain.manager().is_some()) } else { (0, true) },
        takes_any_name,
        // A client shows its identity wherever it can.
        if wanted.from.has_identity() {
            tls_of(chain) == Tls::Mtls
        } else {
            role != Role::Gateway && tls_of(chain) == Tls::None
        },
    )
}

fn offers(config: &Config, role: Role) -> impl Iterator<Item = Offer<'_>> {
    let listeners = config.listeners.iter().enumerate().filter(move |(_, listener)| serves(listener, role));
    listeners.flat_map(move |(index, listener)| {
        let chains = listener.chains.iter().filter(|chain| !text(&chain.body["name"]).ends_with("-blackhole"));
        chains.map(move |chain| offer(index, listener, chain, role))
    })
}

/// Route configurations by name. A gateway can have one for each of thousands of chains.
type Routes<'a> = HashMap<&'a str, &'a Value>;

fn domains<'a>(routes: &Routes<'a>, chain: &'a Chain) -> impl Iterator<Item = &'a str> + use<'a> {
    let named = |manager: &Value| routes.get(text(&manager["rds"]["route_config_name"])).copied();
    let own = chain.manager().and_then(|manager| manager.config().get("route_config").or(named(manager.config())));
    let hosts = own.map_or(&[][..], |routes| items(&routes["virtual_hosts"]));
    hosts.iter().flat_map(|host| items(&host["domains"])).map(text)
}

fn serves(listener: &Listener, role: Role) -> bool {
    let is_inbound = listener.body["traffic_direction"] == "INBOUND" || listener.name() == VIRTUAL_INBOUND;
    let is_tcp = listener.port().is_some() && listener.body["address"]["socket_address"]["protocol"] != "UDP";
    match role {
        Role::Gateway => is_tcp,
        Role::SidecarInbound => is_tcp && is_inbound,
        Role::SidecarOutbound => is_tcp && !is_inbound,
        Role::Waypoint => listener.name() == WAYPOINT_MAIN,
    }
}

fn offer<'a>(index: usize, listener: &'a Listener, chain: &'a Chain, role: Role) -> Offer<'a> {
    if role == Role::Waypoint {
        let name = text(&chain.body["name"]);
        let (port, service) = match name.split('|').collect::<Vec<_>>()[..] {
            // Older releases put the protocol behind the host.
            [_, port, "", host] => (port.parse().ok(), host.rsplit_once('-').map(|(host, _protocol)| host)),
            [_, port, _, host] => (port.parse().ok(), Some(host)),
            _ => (chain.destination_port(), None),
        };
        let ranges = items(
            &listener.body["filter_chain_matcher"]["matcher_tree"]["custom_match"]["typed_config"]["range_matchers"],
        );
        let range = service.and_then(|_| ranges.iter().find(|range| mentions(range, name)));
        let address = range.and_then(|range| text(&range["ranges"][0]["address_prefix"]).parse().ok());
        return Offer { listener: index, chain, port, address, service };
    }
    let is_virtual = [VIRTUAL_INBOUND, VIRTUAL_OUTBOUND].contains(&listener.name());
    let bound = text(&listener.body["address"]["socket_address"]["address"]).parse::<IpAddr>().ok();
    let address = bound.filter(|address| !address.is_unspecified());
    let service =
        chain.filters.iter().filter(|_| role == Role::SidecarOutbound && address.is_some()).find_map(|filter| {
            let by_route =
                text(&filter.config()["rds"]["route_config_name"]).rsplit_once(':').map(|(host, _port)| host);
            by_route
                .or_else(|| Some(text(&filter.config()["stat_prefix"]).strip_prefix("outbound|")?.rsplit_once('|')?.1))
        });
    let prefix = text(&chain.matches()["prefix_ranges"][0]["address_prefix"]).parse().ok();
    let port = if is_virtual { chain.destination_port() } else { listener.port() };
    Offer {
        listener: index,
        chain,
        port,
        address: address.or(prefix.filter(|ip: &IpAddr| !ip.is_unspecified())),
        service,
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| mentions(field, name)),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        leaf => leaf == name,
    }
}

/// Whether `host` is the service's name, in full or as cluster DNS would complete it.
fn is_name_of(service: &str, host: &str) -> bool {
    host_matches(service, host) || service.strip_prefix(host).is_some_and(|rest| rest.starts_with('.'))
}

fn server_names(chain: &Chain) -> impl Iterator<Item = &str> {
    items(&chain.matches()["server_names"]).iter().map(text)
}

fn concrete(pattern: &str) -> String {
    pattern.trim_end_matches(":*").replace('*', "www")
}

fn wire_of(chain: &Chain) -> Wire {
    if chain.manager().is_some() { Wire::Http } else { Wire::Tcp }
}

fn tls_of(chain: &Chain) -> Tls {
    let socket = &chain.body["transport_socket"]["typed_config"];
    let expects_hello = chain.matches()["transport_protocol"] == "tls" || server_names(chain).next().is_some();
    match () {
        () if socket["require_client_certificate"] == true => Tls::Mtls,
        () if expects_hello
            || chainproof_xds::proto::packed_type(socket) == chainproof_resources::names::DOWNSTREAM_TLS_TYPE =>
        {
            Tls::Tls
        }
        () => Tls::None,
    }
}
