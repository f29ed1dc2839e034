//! From what a user says about a connection to one that is complete, and the chain that it should reach.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, Ipv4Addr};

use chainproof_mesh::Role;
use chainproof_resources::host_matches;
use chainproof_resources::names::{DOWNSTREAM_TLS_TYPE, VIRTUAL_INBOUND, VIRTUAL_OUTBOUND, WAYPOINT_MAIN};
use chainproof_xds::proto::{packed_type, text};
use chainproof_xds::view::{RouteConfiguration, VirtualHost};
use serde_json::Value;

use super::callee::Callee;
use super::offer::{Offer, offers};
use super::{Chain, Config, Connection, Dial, Tls, Wire};

/// From TEST-NET-1. It stands for a pod or a load balancer in a PROXY header, and is never dialled.
const SOME_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 254));
const SOME_HOST: &str = "example.com";
const SOME_PORT: u16 = 8080;

/// Reaching a proxy's chains as its clients would.
pub trait Dialling {
    /// The role that most of a real proxy's listeners suggest.
    fn apparent_role(&self) -> Role;

    /// Completes the connection. Without a port, it goes to the chain with the most of the user's filters.
    fn dial(&self, role: Role, wanted: &Connection) -> Option<Dial>;

    /// The ports that a proxy in this role listens on.
    fn ports(&self, role: Role) -> BTreeSet<u16>;

    /// For a connection that reaches no listener.
    fn no_listener(&self, role: Role) -> String;

    /// A connection for each chain that has a port.
    fn ways_in(&self, role: Role) -> impl Iterator<Item = Connection>;
}

impl Dialling for Config {
    fn apparent_role(&self) -> Role {
        let has = |name| self.listeners.iter().any(|listener| listener.name() == name);
        if has(VIRTUAL_INBOUND) {
            Role::SidecarInbound
        } else if has(WAYPOINT_MAIN) {
            Role::Waypoint
        } else if has(VIRTUAL_OUTBOUND) {
            Role::SidecarOutbound
        } else {
            Role::Gateway
        }
    }

    fn dial(&self, role: Role, wanted: &Connection) -> Option<Dial> {
        let callee = Callee::of(&self.directory, role, wanted);
        let is_on_port =
            |offer: &Offer| offer.port.zip(wanted.port).is_none_or(|(offered, dialled)| offered == dialled);
        let offers = offers(self, role).filter(|offer| is_on_port(offer) && callee.may_be_at(offer));
        let routes: Routes = self.routes.iter().map(|routes| (RouteConfiguration(routes).name(), routes)).collect();
        // Of equal offers, the first.
        let offer = offers.min_by_key(|offer| Reverse(appeal(&routes, offer, role, wanted, &callee)))?;

        let mut dial = complete(&routes, &offer, role, wanted);
        if let Some(address) = callee.address.filter(|_| role == Role::SidecarOutbound && !offer.is_bound) {
            dial.destination.set_ip(address);
        }
        if role == Role::SidecarInbound && speaks_as_a_sidecar(wanted, &dial, offer.chain) {
            dial.sni = callee.server_name(&self.directory, dial.destination.port()).or(dial.sni);
        }
        let listener = &self.listeners[offer.listener];
        dial.chain = match listener.body.get("filter_chain_matcher") {
            // A waypoint's matcher leads to the chain that is named for the address and port.
            Some(_) => listener.chains.iter().position(|chain| std::ptr::eq(chain, offer.chain)),
            None => listener.pick_chain(&dial),
        };
        Some(dial)
    }

    fn ports(&self, role: Role) -> BTreeSet<u16> {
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

/// Fills in what the connection leaves open, so that it suits the offer. It does not say which chain Envoy picks.
fn complete(routes: &Routes, offer: &Offer, role: Role, wanted: &Connection) -> Dial {
    let protocol = wanted.protocol.unwrap_or(wire_of(offer.chain));
    let tls = wanted.tls.unwrap_or(match tls_of(offer.chain) {
        Tls::None if wanted.sni.is_some() => Tls::Tls,
        expected => expected,
    });
    let host = wanted.host.clone().or(wanted.sni.clone()).unwrap_or_else(|| some_host(routes, offer));
    let sni = match (tls, &wanted.sni) {
        (Tls::None, _) => None,
        (_, Some(sni)) => Some(sni.clone()),
        (_, None) => Some(accepted_sni(offer.chain, &host)),
    };
    let usual_alpn = || usual_alpn(role, tls, protocol).iter().map(|&name| name.to_owned()).collect();
    let address = offer.address.unwrap_or(SOME_ADDRESS);
    let port = wanted.port.or(offer.port).unwrap_or(SOME_PORT);
    Dial {
        listener: offer.listener,
        chain: None,
        destination: (address, port).into(),
        protocol,
        sni: sni.filter(|sni| !sni.is_empty()),
        alpn: wanted.alpn.clone().unwrap_or_else(usual_alpn),
        tls,
        host,
        from: wanted.from.clone(),
    }
}

/// Whether the client is in the mesh, and nothing says which server name it sends.
fn speaks_as_a_sidecar(wanted: &Connection, dial: &Dial, chain: &Chain) -> bool {
    let is_left_open = wanted.sni.is_none() && server_names(chain).next().is_none();
    is_left_open && wanted.from.has_identity() && dial.tls == Tls::Mtls
}

/// A host that the offer serves.
fn some_host(routes: &Routes, offer: &Offer) -> String {
    let mut known = offer.service.into_iter().chain(domains(routes, offer.chain)).chain(server_names(offer.chain));
    known.find(|name| *name != "*").map_or_else(|| SOME_HOST.to_owned(), concrete)
}

/// The host's name if the chain takes that, and else the first that it does take.
fn accepted_sni(chain: &Chain, host: &str) -> String {
    let hostname = host.split(':').next().unwrap_or_default();
    match server_names(chain).next() {
        Some(first) if !server_names(chain).any(|name| host_matches(name, hostname)) => concrete(first),
        _ => hostname.to_owned(),
    }
}

fn usual_alpn(role: Role, tls: Tls, protocol: Wire) -> &'static [&'static str] {
    match (tls, protocol) {
        (Tls::Mtls, Wire::Http) if role != Role::Gateway => &["istio-http/1.1", "istio", "http/1.1"],
        (Tls::Mtls, Wire::Tcp) if role != Role::Gateway => &["istio-peer-exchange", "istio"],
        (Tls::Tls | Tls::Mtls, Wire::Http) => &["http/1.1"],
        _ => &[],
    }
}

/// How well an offer suits a connection. An earlier field outweighs all the later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Appeal {
    has_port: bool,
    has_the_address: bool,
    names_the_host: bool,
    is_not_default: bool,
    speaks_the_protocol: bool,
    agrees_on_tls: bool,
    takes_the_host: bool,
    /// This and the next count only if the connection names no port.
    users_filters: usize,
    is_http: bool,
    takes_any_host: bool,
    /// A client shows its identity wherever it can.
    suits_the_identity: bool,
}

fn appeal(routes: &Routes, offer: &Offer, role: Role, wanted: &Connection, callee: &Callee) -> Appeal {
    let chain = offer.chain;
    let tls = tls_of(chain);
    let host = wanted.sni.as_deref().or(wanted.hostname());
    let names_the_host = host.is_some_and(|host| {
        let mut patterns = server_names(chain).chain(domains(routes, chain));
        offer.service.is_some() || patterns.any(|pattern| pattern != "*" && host_matches(pattern, host))
    });
    let takes_any_host = host.is_some() && server_names(chain).next().is_none();
    let users_filters = || chain.all_filters().filter(|(_, filter)| filter.origin.source.is_users()).count();
    Appeal {
        has_port: offer.port.is_some(),
        has_the_address: callee.is_at(offer),
        names_the_host,
        is_not_default: !chain.is_default,
        speaks_the_protocol: wanted.protocol.is_none_or(|protocol| protocol == wire_of(chain)),
        agrees_on_tls: wanted.tls.is_none_or(|wanted| (wanted == Tls::None) == (tls == Tls::None)),
        takes_the_host: names_the_host || takes_any_host,
        users_filters: if wanted.port.is_none() { users_filters() } else { 0 },
        is_http: wanted.port.is_none() && chain.manager().is_some(),
        takes_any_host,
        suits_the_identity: if wanted.from.has_identity() {
            tls == Tls::Mtls
        } else {
            role != Role::Gateway && tls == Tls::None
        },
    }
}

/// Route configurations by name. A gateway can have one for each of thousands of chains.
type Routes<'a> = HashMap<&'a str, &'a Value>;

fn domains<'a>(routes: &Routes<'a>, chain: &'a Chain) -> impl Iterator<Item = &'a str> + use<'a> {
    let named = |manager: &Value| routes.get(text(&manager["rds"]["route_config_name"])).copied();
    let own = chain.manager().and_then(|manager| manager.config().get("route_config").or(named(manager.config())));
    own.map(RouteConfiguration).into_iter().flat_map(RouteConfiguration::virtual_hosts).flat_map(VirtualHost::domains)
}

fn server_names(chain: &Chain) -> impl Iterator<Item = &str> {
    chain.criteria().server_names()
}

/// A name that the pattern matches.
pub(super) fn concrete(pattern: &str) -> String {
    pattern.trim_end_matches(":*").replace('*', "www")
}

pub(super) fn wire_of(chain: &Chain) -> Wire {
    if chain.manager().is_some() { Wire::Http } else { Wire::Tcp }
}

pub(super) fn tls_of(chain: &Chain) -> Tls {
    let socket = &chain.body["transport_socket"]["typed_config"];
    let expects_hello = chain.criteria().transport_protocol() == Some("tls") || server_names(chain).next().is_some();
    if socket["require_client_certificate"] == true {
        Tls::Mtls
    } else if expects_hello || packed_type(socket) == DOWNSTREAM_TLS_TYPE {
        Tls::Tls
    } else {
        Tls::None
    }
}
