//! A connection for every chain of a proxy, catch-alls included.

use chainproof_mesh::Role;

use super::dialling::{concrete, tls_of, wire_of};
use super::offer::{Offer, offers};
use super::{Chain, Config, Connection, Dialling, Tls};

/// Where the search starts for a port that no chain names.
const FIRST_DYNAMIC_PORT: u16 = 49152;
const UNLISTED_NAME: &str = "unlisted.invalid";

pub struct ChainWay<'a> {
    pub chain: &'a Chain,
    /// `None` on a catch-all.
    pub port: Option<u16>,
    /// `None` if none was found that Envoy would give to this chain.
    pub connection: Option<Connection>,
}

/// The chains that a connection with all that `wanted` states could come to.
pub fn ways_to_chains<'a>(config: &'a Config, role: Role, wanted: &Connection) -> Vec<ChainWay<'a>> {
    let ports = config.ports(role);
    let unnamed_port = (FIRST_DYNAMIC_PORT..=u16::MAX).find(|port| !ports.contains(port));
    let suits = |offer: &Offer| {
        wanted.protocol.is_none_or(|protocol| protocol == wire_of(offer.chain))
            && wanted.tls.is_none_or(|tls| (tls == Tls::None) == (tls_of(offer.chain) == Tls::None))
            && offer.port.zip(wanted.port).is_none_or(|(offered, dialled)| offered == dialled)
    };
    // A waypoint has chains for pods even if no pod uses it, and its matcher then leads nothing there.
    let is_in_use = |offer: &Offer| role != Role::Waypoint || offer.address.is_some() || offer.service.is_some();
    let mut ways = Vec::new();
    for offer in offers(config, role).filter(suits).filter(is_in_use) {
        let leads_there = |connection: &Connection| {
            let chain = config.dial(role, connection).and_then(|dial| config.chain_of(&dial));
            chain.is_some_and(|chain| std::ptr::eq(chain, offer.chain))
        };
        let mut stated = guesses(&offer, unnamed_port).into_iter().map(|guess| wanted.clone().or(guess));
        let connection = stated.find(leads_there);
        if connection.is_some() || !may_rule_out(wanted, &offer) {
            ways.push(ChainWay { chain: offer.chain, port: offer.port, connection });
        }
    }
    ways
}

/// Whether what a connection states can keep it from a chain that others do reach.
fn may_rule_out(wanted: &Connection, offer: &Offer) -> bool {
    wanted.sni.is_some()
        || wanted.alpn.is_some()
        || (wanted.port.is_some() && offer.port.is_none())
        || (wanted.host.is_some() && offer.service.is_some())
}

/// The usual connection first.
fn guesses(offer: &Offer, unnamed_port: Option<u16>) -> Vec<Connection> {
    let criteria = offer.chain.criteria();
    let usual = Connection {
        port: offer.port.or(unnamed_port),
        protocol: Some(wire_of(offer.chain)),
        host: offer.service.map(concrete),
        tls: Some(tls_of(offer.chain)),
        sni: criteria.server_names().next().map(concrete),
        ..Connection::default()
    };
    let with_alpn = |name: &str| Connection { alpn: Some(vec![name.to_owned()]), ..usual.clone() };
    let with_sni = |name: &str| Connection { sni: Some(concrete(name)), ..usual.clone() };
    let mut guesses = vec![usual.clone()];
    guesses.extend(criteria.application_protocols().map(with_alpn));
    guesses.extend(criteria.server_names().skip(1).chain([UNLISTED_NAME]).map(with_sni));
    guesses
}
