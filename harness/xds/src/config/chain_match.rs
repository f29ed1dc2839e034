//! Envoy's choice of a filter chain: each criterion in turn keeps the most specific chains, and never backtracks.

use std::net::IpAddr;

use serde_json::Value;

use super::connection::{Dial, Tls, Wire};
use super::listener::Listener;
use crate::names::{HTTP_INSPECTOR_TYPE, TLS_INSPECTOR_TYPE};
use crate::proto::items;
use crate::view::{ChainMatch, CidrRange};

impl<O: Clone> Listener<O> {
    /// The index of the chain that Envoy picks by `filter_chain_match`.
    pub fn pick_chain(&self, dial: &Dial) -> Option<usize> {
        let seen = self.inspect(dial);
        let chains = self.chains.iter().enumerate().filter(|(_, chain)| !chain.is_default);
        let mut left = Candidates(chains.map(|(index, chain)| (index, chain.criteria())).collect());

        left.narrow(ChainMatch::destination_port, |port| equality_rank(port, dial.destination.port()));
        left.narrow(ChainMatch::destination_ranges, |range| range_rank(range, dial.destination.ip()));
        left.narrow(ChainMatch::server_names, |name| server_name_rank(name, seen.server_name));
        left.narrow(ChainMatch::transport_protocol, |name| equality_rank(name, seen.transport));
        // The client's first choice ranks highest.
        left.narrow(ChainMatch::application_protocols, |name| {
            seen.protocols.iter().rev().position(|offer| *offer == name)
        });
        left.narrow(ChainMatch::source_ranges, |range| range_rank(range, dial.source()));

        // A client's own port is not known, so it matches no list of them.
        let picked = left.0.into_iter().find(|(_, criteria)| !criteria.has_source_ports());
        picked.map(|(index, _)| index).or_else(|| self.chains.iter().position(|chain| chain.is_default))
    }

    fn inspect<'a>(&self, dial: &'a Dial) -> Inspection<'a> {
        let is_off = |body: &Value| holds_for(&body["filter_disabled"], dial.destination.port());
        let has_filter = |message| {
            self.listener_filters.iter().any(|filter| filter.config_type() == message && !is_off(&filter.body))
        };
        if dial.tls != Tls::None && has_filter(TLS_INSPECTOR_TYPE) {
            return Inspection {
                transport: "tls",
                server_name: dial.sni.as_deref().unwrap_or_default(),
                protocols: dial.alpn.iter().map(String::as_str).collect(),
            };
        }
        let sees_http = dial.tls == Tls::None && dial.protocol == Wire::Http && has_filter(HTTP_INSPECTOR_TYPE);
        let protocols = if sees_http { vec!["http/1.1"] } else { Vec::new() };
        Inspection { transport: "raw_buffer", server_name: "", protocols }
    }
}

/// Whether a `ListenerFilterChainMatchPredicate` holds for connections to a port. An absent one never does.
fn holds_for(predicate: &Value, port: u16) -> bool {
    let rules = |field: &str| items(&predicate[field]["rules"]).iter();
    if let Some(range) = predicate.get("destination_port_range") {
        let bound = |field: &str| range[field].as_i64().unwrap_or_default();
        (bound("start")..bound("end")).contains(&port.into())
    } else if let Some(opposite) = predicate.get("not_match") {
        !holds_for(opposite, port)
    } else if predicate.get("and_match").is_some() {
        rules("and_match").all(|rule| holds_for(rule, port))
    } else {
        predicate["any_match"] == true || rules("or_match").any(|rule| holds_for(rule, port))
    }
}

/// What the listener filters learn of a connection.
struct Inspection<'a> {
    transport: &'static str,
    server_name: &'a str,
    protocols: Vec<&'a str>,
}

/// How well a chain meets one criterion, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Excluded,
    /// The chain does not set the criterion.
    Unconditional,
    /// A higher rank is more specific.
    Ranked(usize),
}

/// The chains that are still in question, each with its index.
struct Candidates<'a>(Vec<(usize, ChainMatch<'a>)>);

impl<'a> Candidates<'a> {
    /// Keeps the chains that fit best. `rank` is `None` for a value that does not admit the connection.
    fn narrow<Values: IntoIterator>(
        &mut self,
        criterion: fn(ChainMatch<'a>) -> Values,
        rank: impl Fn(Values::Item) -> Option<usize>,
    ) {
        let fit = |criteria: ChainMatch<'a>| {
            let fits = criterion(criteria).into_iter().map(|value| rank(value).map_or(Fit::Excluded, Fit::Ranked));
            fits.max().unwrap_or(Fit::Unconditional)
        };
        let best = self.0.iter().map(|&(_, criteria)| fit(criteria)).max().unwrap_or(Fit::Excluded);
        self.0.retain(|&(_, criteria)| best != Fit::Excluded && fit(criteria) == best);
    }
}

fn equality_rank<T: PartialEq>(wanted: T, actual: T) -> Option<usize> {
    (wanted == actual).then_some(0)
}

/// The longest prefix ranks highest.
fn range_rank(range: CidrRange, address: IpAddr) -> Option<usize> {
    let network = range.network()?;
    network.contains(&address).then_some(network.prefix_len().into())
}

/// An exact name ranks highest, and then the longest wildcard.
fn server_name_rank(pattern: &str, server_name: &str) -> Option<usize> {
    match pattern.strip_prefix('*') {
        Some(suffix) => server_name.ends_with(suffix).then_some(suffix.len()),
        None => (pattern == server_name).then_some(usize::MAX),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_listener_filter_is_off_on_the_ports_that_its_predicate_holds_for() {
        let on = |port: u16| json!({"destination_port_range": {"start": port, "end": port + 1}});
        for (predicate, expected) in [
            (Value::Null, false),
            (on(8443), true),
            (on(8442), false),
            (json!({"or_match": {"rules": [on(80), on(8443)]}}), true),
            (json!({"and_match": {"rules": [on(80), on(8443)]}}), false),
            (json!({"not_match": on(80)}), true),
            (json!({"any_match": true}), true),
        ] {
            assert_eq!(holds_for(&predicate, 8443), expected, "{predicate}");
        }
    }
}
