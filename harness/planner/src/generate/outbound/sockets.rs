//! Which outbound listeners there are, and which service gets its way when several want one (SC6 to SC8).

use std::collections::{BTreeMap, HashSet};

use chainproof_resources::{CaptureMode, Protocol};
use serde_json::Value;

use super::claim::{Claim, claims};
use super::draft::{Draft, Upstream, WILDCARD};
use super::streams;
use crate::select::{Reach, Selection};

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
    /// The matches of its chains.
    taken: HashSet<Value>,
}

impl Socket {
    fn join(&mut self, claim: &Claim) {
        if !(claim.port.protocol.is_tcp() && self.protocol.is_tcp()) {
            self.protocol = Protocol::Undeclared;
        }
        for draft in drafts(claim) {
            if self.taken.insert(draft.chain_match()) {
                self.drafts.push(draft);
            }
        }
    }

    pub fn route_names(&self) -> impl Iterator<Item = &str> {
        self.drafts.iter().filter_map(|draft| match &draft.upstream {
            Upstream::Routes(name) => Some(name.as_str()),
            Upstream::Stream(_) => None,
        })
    }
}

/// By port and bind address.
type Sockets = BTreeMap<(u16, String), Socket>;

pub fn resolve(selection: &Selection, reach: &Reach) -> Vec<Socket> {
    let mut sockets = Sockets::new();
    for part in &reach.listeners {
        if part.listener.port.is_none() {
            for socket in sockets.values_mut() {
                socket.is_locked = true;
            }
        }
        let binds_to_port =
            selection.proxy.interception_mode() == "NONE" || part.listener.capture_mode == CaptureMode::None;
        for claim in claims(selection, reach, part, binds_to_port) {
            if !binds_to_port || selection.proxy.may_bind(claim.port.number) {
                grant(&mut sockets, &claim, binds_to_port);
            }
        }
    }
    sockets.into_values().collect()
}

/// What becomes of a claim to a listener that an earlier service holds.
enum Conflict {
    Ignore,
    /// It adds the chains whose match is still free.
    Join,
    Replace,
}

/// Services share a listener if either is TCP, but Mongo and MySQL only with their like. Otherwise the first keeps it,
/// except that an undeclared port displaces HTTP (SC8).
fn conflict(held: &Socket, wanted: Protocol) -> Conflict {
    let is_database = |protocol| matches!(protocol, Protocol::Mongo | Protocol::Mysql);
    if held.is_locked {
        Conflict::Ignore
    } else if wanted == Protocol::HttpProxy {
        Conflict::Replace
    } else if held.protocol != wanted && (is_database(wanted) || is_database(held.protocol)) {
        Conflict::Ignore
    } else if wanted.is_tcp() || held.protocol.is_tcp() {
        Conflict::Join
    } else if wanted == Protocol::Undeclared && held.protocol.is_http() {
        Conflict::Replace
    } else {
        Conflict::Ignore
    }
}

fn grant(sockets: &mut Sockets, claim: &Claim, binds_to_port: bool) {
    let key = (claim.port.number, claim.bind.clone());
    let wanted = claim.port.protocol;
    if let Some(held) = sockets.get_mut(&key) {
        match conflict(held, wanted) {
            Conflict::Ignore => return,
            Conflict::Join => return held.join(claim),
            Conflict::Replace => {}
        }
    }
    let drafts = drafts(claim);
    let socket = Socket {
        bind: claim.bind.clone(),
        port: claim.port.number,
        binds_to_port,
        protocol: if drafts.iter().any(|draft| draft.is_sniffed) { Protocol::Undeclared } else { wanted },
        is_locked: false,
        taken: drafts.iter().map(Draft::chain_match).collect(),
        drafts,
    };
    sockets.insert(key, socket);
}

/// The chains that a claim asks for: those for TCP or TLS, and then the one for HTTP.
fn drafts(claim: &Claim) -> Vec<Draft> {
    let protocol = claim.port.protocol;
    let number = claim.port.number;
    let mut drafts = if protocol.is_http() { Vec::new() } else { streams::drafts(claim) };
    if protocol.may_be_http() {
        let is_own_address = protocol == Protocol::Undeclared && claim.bind != WILDCARD;
        let routes = if is_own_address { format!("{}:{number}", claim.service.host) } else { number.to_string() };
        drafts.push(Draft {
            server_names: Vec::new(),
            ranges: Vec::new(),
            is_sniffed: is_own_address || (claim.bind == WILDCARD && protocol != Protocol::HttpProxy),
            protocol,
            dynamic_host: claim.dynamic_host(),
            metadata: None,
            upstream: Upstream::Routes(routes),
        });
    }
    drafts
}
