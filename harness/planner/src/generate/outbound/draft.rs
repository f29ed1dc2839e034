//! An outbound chain, before it has filters.

use chainproof_resources::{Address, Protocol};
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

use crate::generate::listener::PLAIN_HTTP;
use crate::generate::stream::Forwarding;

pub const WILDCARD: &str = "0.0.0.0";

pub struct Draft {
    pub server_names: Vec<String>,
    pub ranges: Vec<Address>,
    /// Whether it takes only what the HTTP inspector finds to be HTTP.
    pub is_sniffed: bool,
    pub protocol: Protocol,
    /// The wildcard host that it resolves names for.
    pub dynamic_host: Option<String>,
    /// Names the VirtualService that it comes from.
    pub metadata: Option<Value>,
    pub upstream: Upstream,
}

pub enum Upstream {
    /// The name of a route configuration.
    Routes(String),
    Stream(Forwarding),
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
