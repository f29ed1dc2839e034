//! How `main_internal` picks a chain: by address, then by port, then by what the HTTP inspector found (WP3).

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use chainproof_resources::names::STRING_VALUE_TYPE;
use chainproof_resources::{Address, Protocol};
use chainproof_xds::proto::{any, compact};
use serde_json::{Value, json};

fn input(name: &str, message: &str) -> Value {
    let message = format!("envoy.extensions.matching.common_inputs.network.v3.{message}");
    json!({"name": name, "typed_config": any(&message, json!({}))})
}

fn to_chain(name: &str) -> Value {
    json!({"action": {"name": name, "typed_config": any(STRING_VALUE_TYPE, json!({"value": name}))}})
}

/// The choice between the chains of one port.
pub fn choice(protocol: Protocol, http: &str, tcp: &str) -> Value {
    if protocol != Protocol::Undeclared {
        return to_chain(if protocol.is_http() { http } else { tcp });
    }
    let map = json!({"'h2c'": to_chain(http), "'http/1.1'": to_chain(http)});
    let tree =
        json!({"input": input("application-protocol", "ApplicationProtocolInput"), "exact_match_map": {"map": map}});
    json!({"matcher": {"matcher_tree": tree, "on_no_match": to_chain(tcp)}})
}

/// The choice between the ports of one service, by their numbers. One with no address is listed under 0.0.0.0.
pub fn of_service(address: Address, choices: BTreeMap<String, Value>) -> Option<Value> {
    if choices.is_empty() {
        return None;
    }
    let tree = json!({"input": input("port", "DestinationPortInput"), "exact_match_map": {"map": choices}});
    Some(json!({"ranges": [range(address)], "on_match": {"matcher": {"matcher_tree": tree}}}))
}

/// The pods' own addresses, on any port.
pub fn of_pods(pods: &[IpAddr]) -> Option<Value> {
    let ranges: Vec<_> = pods.iter().map(|&pod| range(Address::Ip(pod))).collect();
    let on_match = choice(Protocol::Undeclared, "direct-http", "direct-tcp");
    (!ranges.is_empty()).then(|| json!({"ranges": ranges, "on_match": on_match}))
}

fn range(address: Address) -> Value {
    let (address, length) = address.range().unwrap_or((Ipv4Addr::UNSPECIFIED.into(), 32));
    json!({"address_prefix": address, "prefix_len": length})
}

pub fn by_address(entries: Vec<Value>) -> Value {
    let ranges = compact(json!({"range_matchers": entries}));
    let addresses = json!({"name": "ip", "typed_config": any("xds.type.matcher.v3.IPMatcher", ranges)});
    json!({"matcher_tree": {"input": input("ip", "DestinationIPInput"), "custom_match": addresses}})
}
