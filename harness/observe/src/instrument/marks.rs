//! The marks that tracers and probes leave, and the headers that carry them back.

use std::collections::{BTreeMap, HashMap};

use chainproof_planner::config::Filter;
use chainproof_resources::names::{NETWORK_RBAC_TYPE, RBAC_TYPE};
use chainproof_xds::proto::text;
use serde::Serialize;

use super::Mirror;
use super::user_code::Script;

#[allow(dead_code, reason = "shared with the tracers, which use the rest")]
#[path = "../../tracers/shared/protocol.rs"]
pub mod protocol;

/// Response headers, besides the two traces of [`protocol`], and the filter state behind some of them.
pub mod headers {
    pub const NETWORK: &str = "x-chainproof-network";
    pub const STAMP: &str = "x-chainproof-stamp";
    pub const ROUTE: &str = "x-chainproof-route";
    pub const CLUSTER: &str = "x-chainproof-cluster";
    pub const DETAILS: &str = "x-chainproof-details";
    pub const PRINCIPAL: &str = "x-chainproof-principal";
    pub const SPLIT: &str = "x-chainproof-split";
    pub const WEIGHTS: &str = "x-chainproof-weights";
    pub const REPLIER: &str = "x-chainproof-replier";
    pub const WASM_MARKS: &str = "x-chainproof-wasm";
    pub const REPLAYED: &str = "x-chainproof-replayed";
    /// The buffer limits that plugins asked for, in the order of the properties.
    pub const LIMITS: [&str; 2] = ["x-chainproof-request-limit", "x-chainproof-response-limit"];
    /// On a call of `ext_authz`: which run makes it, and which service it was meant for.
    pub const AUTHORIZE: &str = "x-chainproof-authorize";
    /// On a mirror's copy of a request: the mirror's own cluster.
    pub const COPY: &str = "x-chainproof-copy";
    /// On the client's request: the number by which a split is to pick its member.
    pub const DRAW: &str = "x-chainproof-draw";
    /// On the client's request: whose mailbox the upstream reports to.
    pub const TICKET: &str = "x-chainproof-ticket";
    pub const STAMP_STATE: &str = "chainproof.stamp";
    pub const NETWORK_STATE: &str = "wasm.chainproof_network";
    /// Where Envoy keeps the name of the first filter that gave a local reply.
    pub const REPLIER_STATE: &str = "envoy.filters.network.http_connection_manager.local_reply_owner";
    /// Where a waypoint keeps the identity of the tunnel's other end.
    pub const PRINCIPAL_STATE: &str = "io.istio.peer_principal";
    /// The type of the PROXY header's entry for that identity, from the range that is left to applications.
    pub const PRINCIPAL_TLV: u8 = 0xE7;
    /// The entry with the ticket. The source port has that too, until a listener reads a second header.
    pub const TICKET_TLV: u8 = 0xE8;
    /// The entry with the cluster, in the header that a hop's Envoy sends.
    pub const CLUSTER_TLV: u8 = 0xE9;
    /// The namespace of dynamic metadata into which those entries are read.
    pub const METADATA: &str = "chainproof";
    pub const TICKET_KEY: &str = "ticket";
    pub const TICKET_STATE: &str = "chainproof.ticket";
}

/// What tells apart the `rbac` filters of one chain, which all have the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RbacAction {
    Custom,
    Audit,
    Deny,
    Allow,
}

impl RbacAction {
    pub fn of(filter: &Filter) -> Option<Self> {
        if ![RBAC_TYPE, NETWORK_RBAC_TYPE].contains(&filter.config_type()) {
            return None;
        }
        let config = filter.config();
        if text(&config["shadow_rules_stat_prefix"]).starts_with("istio_ext_authz") {
            return Some(Self::Custom);
        }
        Some(match text(&config.get("rules").or(config.get("shadow_rules"))?["action"]) {
            "LOG" => Self::Audit,
            "DENY" => Self::Deny,
            _ => Self::Allow,
        })
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Custom => "CUSTOM",
            Self::Audit => "AUDIT",
            Self::Deny => "DENY",
            Self::Allow => "ALLOW",
        }
    }
}

/// The filter that a number stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Marked {
    pub name: String,
    pub rbac_action: Option<RbacAction>,
}

/// Numbers stand for filter names. That keeps users' text out of headers, scripts and format strings, and lets
/// scenarios share tracer configs: Envoy clones a VM to try each Wasm config that it has not seen before.
#[derive(Default)]
pub struct Legend {
    filters: Vec<Marked>,
    numbers: HashMap<Marked, usize>,
    listeners: HashMap<String, u32>,
    /// The name that each HTTP filter has in the config, by its name on Envoy.
    pub own_names: HashMap<String, String>,
    /// The users' Lua that is served, by the tag that it carries.
    pub scripts: HashMap<String, Script>,
    /// By the name of the cluster that each has to itself.
    pub mirrors: BTreeMap<String, Mirror>,
}

impl Legend {
    pub(super) fn number(&mut self, name: &str, rbac_action: Option<RbacAction>) -> usize {
        let marked = Marked { name: name.to_owned(), rbac_action };
        *self.numbers.entry(marked).or_insert_with_key(|marked| {
            self.filters.push(marked.clone());
            self.filters.len() - 1
        })
    }

    pub(super) fn listener_number(&mut self, name: &str) -> u32 {
        let next = self.listeners.len() as u32;
        *self.listeners.entry(name.to_owned()).or_insert(next)
    }

    /// `placed` holds the marks that were kept out of `trace`, in the format of [`protocol::PLACED_MARKS`].
    pub fn read(&self, trace: &str, placed: &str) -> Vec<&Marked> {
        let mut marks: Vec<_> = trace.split([' ', ',']).filter(|mark| !mark.is_empty()).collect();
        for (place, mark) in placed.split(' ').rev().filter_map(|entry| entry.split_once(':')) {
            marks.insert(place.parse().unwrap_or(usize::MAX).min(marks.len()), mark);
        }
        let mut filters = Vec::new();
        let mut previous = "";
        for mark in marks {
            let is_needless_backup = mark.strip_suffix(BACKUP) == Some(previous);
            if !is_needless_backup && let Ok(number) = mark.trim_end_matches(BACKUP).parse::<usize>() {
                filters.extend(self.filters.get(number));
            }
            previous = mark;
        }
        filters
    }
}

/// Ends the mark of a probe that backs up a tracer. Such a mark counts only if the tracer has not just left its own.
pub(super) const BACKUP: char = '?';

/// The name itself as a mark, with only the characters that are plain text in a header, a script and a format string.
pub(super) fn readable(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-~/".contains(c), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placed_marks_go_between_those_of_the_header() {
        let filters = ["a", "b", "c", "d"].map(|name| Marked { name: name.into(), rbac_action: None });
        let legend = Legend { filters: filters.into(), ..Legend::default() };
        let cases =
            [(" 0 3", "1:1 1:2", "abcd"), ("", "0:1 0:0", "ba"), (" 1", "0:0 1:2", "abc"), (" 0 0? 1?", "", "ab")];
        for (trace, placed, expected) in cases {
            let names: String = legend.read(trace, placed).iter().map(|marked| marked.name.as_str()).collect();
            assert_eq!(names, expected, "{trace} with {placed}");
        }
    }
}
