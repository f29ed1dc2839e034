//! Envoy's choice of a filter chain: each criterion in turn keeps the most specific chains, and never backtracks.

use std::net::IpAddr;

use serde_json::Value;

use super::{Dial, Listener, Tls, Wire};
use crate::names::{HTTP_INSPECTOR_TYPE, TLS_INSPECTOR_TYPE};
use crate::proto::{items, text};

pub(super) fn pick<O: Clone>(listener: &Listener<O>, dial: &Dial) -> Option<usize> {
    let inspects = |message| listener.listener_filters.iter().any(|filter| filter.config_type() == message);
    let sees_hello = dial.tls != Tls::None && inspects(TLS_INSPECTOR_TYPE);
    let sni = dial.sni.as_deref().filter(|_| sees_hello).unwrap_or_default();
    let offered: Vec<&str> = match (dial.tls, dial.protocol) {
        _ if sees_hello => dial.alpn.iter().map(String::as_str).collect(),
        (Tls::None, Wire::Http) if inspects(HTTP_INSPECTOR_TYPE) => vec!["http/1.1"],
        _ => Vec::new(),
    };
    let transport = if sees_hello { "tls" } else { "raw_buffer" };

    let mut left: Vec<_> = listener.chains.iter().enumerate().filter(|(_, chain)| !chain.is_default).collect();
    let mut narrow = |field: &str, fit: &dyn Fn(&Value) -> Option<usize>| {
        let specificity = |matches: &Value| match &matches[field] {
            Value::Null => Some(0),
            Value::Array(choices) => choices.iter().filter_map(fit).max().map(|fit| fit + 1),
            only => fit(only).map(|fit| fit + 1),
        };
        let best = left.iter().filter_map(|(_, chain)| specificity(chain.matches())).max();
        left.retain(|(_, chain)| best.is_some() && specificity(chain.matches()) == best);
    };
    narrow("destination_port", &|port| (*port == dial.destination.port()).then_some(0));
    narrow("prefix_ranges", &|range| prefix_length(range, dial.destination.ip()));
    narrow("server_names", &|name| match text(name).strip_prefix('*') {
        Some(suffix) => sni.ends_with(suffix).then_some(suffix.len()),
        None => (name == sni).then_some(usize::MAX - 1),
    });
    narrow("transport_protocol", &|name| (name == transport).then_some(0));
    narrow("application_protocols", &|name| offered.iter().rev().position(|offer| name == offer));
    narrow("source_prefix_ranges", &|range| prefix_length(range, dial.source()));
    left.retain(|(_, chain)| items(&chain.matches()["source_ports"]).is_empty());
    left.first().map(|(index, _)| *index).or_else(|| listener.chains.iter().position(|chain| chain.is_default))
}

fn prefix_length(range: &Value, address: IpAddr) -> Option<usize> {
    let length = range["prefix_len"].as_u64().unwrap_or(0).try_into().ok()?;
    let network = ipnet::IpNet::new(text(&range["address_prefix"]).parse().ok()?, length).ok()?;
    network.contains(&address).then_some(length.into())
}
