//! Which outbound listeners there are, and which service gets its way when several want one (SC6 to SC8).

use std::collections::{BTreeMap, HashSet};

use chainproof_mesh::Egress;
use chainproof_resources::names::{INBOUND_CAPTURE_PORT, OUTBOUND_CAPTURE_PORT, STATIC_PORTS};
use chainproof_resources::{Address, CaptureMode, Protocol, Resolution, Service, ServicePort};
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

use super::streams;
use crate::generate::listener::PLAIN_HTTP;
use crate::select::{EgressPart, Reach, Selection};

pub const WILDCARD: &str = "0.0.0.0";

/// A listener, before it has filters.
pub struct Socket {
    pub bind: String,
    pub port: u16,
    pub binds_to_port: bool,
    pub drafts: Vec<Draft>,
    /// `Undeclared` once it has both HTTP and TCP chains, or sniffs.
    protocol: Protocol,
    /// Made by a Sidecar's listener with a port, so that its catch-all listener may not add to it.
    is_locked: bool,
    taken: HashSet<Value>,
}

/// A chain, before it has filters.
pub struct Draft {
    pub server_names: Vec<String>,
    pub ranges: Vec<Address>,
    /// Whether it takes only what the HTTP inspector finds to be HTTP.
    pub is_sniffed: bool,
    pub protocol: Protocol,
    pub has_dynamic_dns: bool,
    pub upstream: Upstream,
}

pub enum Upstream {
    Routes(String),
    Stream { stat_prefix: String, target: Value },
}

/// One service's wish for a listener.
pub struct Wish<'a> {
    pub selection: &'a Selection<'a>,
    pub reach: &'a Reach,
    pub egress: &'a Egress,
    pub service: &'a Service,
    pub port: &'a ServicePort,
    pub bind: String,
    /// The service's address, if that is a range.
    pub range: Option<Address>,
}

impl Draft {
    pub fn is_http(&self) -> bool {
        matches!(self.upstream, Upstream::Routes(_))
    }

    fn takes_any_name(&self) -> bool {
        self.server_names.is_empty() || self.server_names.iter().any(|name| name == "*")
    }

    pub fn matches_all(&self) -> bool {
        self.takes_any_name() && self.ranges.is_empty() && !self.is_sniffed
    }

    pub fn chain_match(&self) -> Value {
        if self.is_sniffed {
            return json!({"transport_protocol": "raw_buffer", "application_protocols": PLAIN_HTTP});
        }
        let mut names = if self.takes_any_name() { Vec::new() } else { self.server_names.clone() };
        names.sort();
        let mut ranges: Vec<_> = self.ranges.iter().filter_map(|range| range.range()).collect();
        ranges.retain(|(address, _)| address.to_string() != WILDCARD);
        ranges.sort_by_cached_key(|(address, length)| format!("{address}/{length}"));
        let ranges: Vec<_> =
            ranges.iter().map(|(address, length)| json!({"address_prefix": address, "prefix_len": length})).collect();
        compact(json!({"server_names": names, "prefix_ranges": ranges}))
    }
}

impl Socket {
    pub fn route_names(&self) -> impl Iterator<Item = &str> {
        self.drafts.iter().filter_map(|draft| match &draft.upstream {
            Upstream::Routes(name) => Some(name.as_str()),
            Upstream::Stream { .. } => None,
        })
    }
}

type Sockets = BTreeMap<(u16, String), Socket>;

pub fn resolve(selection: &Selection, reach: &Reach) -> Vec<Socket> {
    let mut sockets = Sockets::new();
    for part in &reach.listeners {
        if part.listener.port.is_none() {
            sockets.values_mut().for_each(|socket| socket.is_locked = true);
        }
        let binds_to_port =
            selection.proxy.interception_mode() == "NONE" || part.listener.capture_mode == CaptureMode::None;
        for wish in setup(selection, reach, part, binds_to_port) {
            grant(&mut sockets, &wish, binds_to_port);
        }
    }
    sockets.into_values().collect()
}

fn setup<'a>(selection: &'a Selection, reach: &'a Reach, part: &'a EgressPart, binds_to_port: bool) -> Vec<Wish<'a>> {
    let written = Some(part.listener.bind.as_str()).filter(|bind| !bind.is_empty());
    let fixed_bind = written.or(binds_to_port.then_some("127.0.0.1"));
    let own_address = selection.workload.and_then(|workload| workload.address).map(|address| address.to_string());
    let mut setup = Vec::new();
    for (service, own_port) in part.members.iter().filter(|(service, _)| service.external_name().is_none()) {
        let port = part.listener.port.as_ref().unwrap_or(own_port);
        let is_proxys_own =
            [INBOUND_CAPTURE_PORT, OUTBOUND_CAPTURE_PORT].contains(&port.number) || STATIC_PORTS.contains(&port.number);
        if port.number == 0 || (is_proxys_own && fixed_bind.map_or(port.protocol.is_http(), |bind| bind == WILDCARD)) {
            continue;
        }
        let egress = &reach.scope.egress[part.egress];
        let mut wish_for = |bind: &str, range| {
            setup.push(Wish { selection, reach, egress, service, port, bind: bind.to_owned(), range });
        };
        match (fixed_bind, selection.address_of(service)) {
            (Some(bind), _) => wish_for(bind, None),
            _ if port.protocol.is_http() => wish_for(WILDCARD, None),
            (_, Address::Ip(address)) => wish_for(&address.to_string(), None),
            (_, range @ Address::Range(..)) => wish_for(WILDCARD, Some(range)),
            _ if part.listener.port.is_none() && has_listener_for_each_endpoint(service) => {
                let open = service.endpoints.iter().filter(|endpoint| !endpoint.closed_ports.contains(&port.number));
                let addresses =
                    open.map(|endpoint| &endpoint.address).filter(|&address| Some(address) != own_address.as_ref());
                addresses
                    .filter(|address| Address::parse(address).is_some())
                    .for_each(|address| wish_for(address, None));
            }
            _ => wish_for(WILDCARD, None),
        }
    }
    setup
}

/// SC7.
fn has_listener_for_each_endpoint(service: &Service) -> bool {
    let could_have_endpoints = service.is_kubernetes() || !service.endpoints.is_empty() || !service.selector.is_empty();
    service.resolution == Resolution::None && could_have_endpoints
}

/// SC8.
fn grant(sockets: &mut Sockets, wish: &Wish, binds_to_port: bool) {
    let (key, wanted) = ((wish.port.number, wish.bind.clone()), wish.port.protocol);
    let is_database = |protocol| matches!(protocol, Protocol::Mongo | Protocol::Mysql);
    match sockets.get_mut(&key) {
        Some(held) if held.is_locked => return,
        None => {}
        Some(_) if wanted == Protocol::HttpProxy => {}
        Some(held) if held.protocol != wanted && (is_database(wanted) || is_database(held.protocol)) => return,
        Some(held) if wanted.is_tcp() || held.protocol.is_tcp() => {
            if !(wanted.is_tcp() && held.protocol.is_tcp()) {
                held.protocol = Protocol::Undeclared;
            }
            let new = wish.drafts().into_iter().filter(|draft| held.taken.insert(draft.chain_match()));
            return held.drafts.extend(new);
        }
        Some(held) if wanted == Protocol::Undeclared && held.protocol.is_http() => {}
        Some(_) => return,
    }
    let drafts = wish.drafts();
    let socket = Socket {
        bind: wish.bind.clone(),
        port: wish.port.number,
        binds_to_port,
        protocol: if drafts.iter().any(|draft| draft.is_sniffed) { Protocol::Undeclared } else { wanted },
        is_locked: false,
        taken: drafts.iter().map(Draft::chain_match).collect(),
        drafts,
    };
    sockets.insert(key, socket);
}

impl Wish<'_> {
    pub fn has_dynamic_dns(&self) -> bool {
        self.service.has_dynamic_dns() && self.selection.dialect().dynamic_dns
    }

    fn drafts(&self) -> Vec<Draft> {
        let (protocol, number) = (self.port.protocol, self.port.number);
        let mut drafts = if protocol.is_http() { Vec::new() } else { streams::drafts(self) };
        if protocol.may_be_http() {
            let is_own_address = protocol == Protocol::Undeclared && self.bind != WILDCARD;
            let routes = if is_own_address { format!("{}:{number}", self.service.host) } else { number.to_string() };
            drafts.push(Draft {
                server_names: Vec::new(),
                ranges: Vec::new(),
                is_sniffed: is_own_address || (self.bind == WILDCARD && protocol != Protocol::HttpProxy),
                protocol,
                has_dynamic_dns: self.has_dynamic_dns(),
                upstream: Upstream::Routes(routes),
            });
        }
        drafts
    }
}
