//! How `main_internal` picks a chain: by address, then by port, then by what the HTTP inspector found (WP3).

use std::collections::BTreeMap;

use chainproof_resources::names::STRING_VALUE_TYPE;
use chainproof_resources::{Address, Protocol};
use chainproof_xds::proto::any;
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

/// The choice between the ports of one service, by their numbers. `None` if it has no address or no port.
pub fn of_service(address: Address, choices: BTreeMap<String, Value>) -> Option<Value> {
    if choices.is_empty() {
        return None;
    }
    let (address, length) = address.range()?;
    let tree = json!({"input": input("port", "DestinationPortInput"), "exact_match_map": {"map": choices}});
    let ranges = json!([{"address_prefix": address, "prefix_len": length}]);
    Some(json!({"ranges": ranges, "on_match": {"matcher": {"matcher_tree": tree}}}))
}

/// The control plane lists the addresses of the pods that use the waypoint. Here any other address stands for them.
pub fn by_address(services: Vec<Value>, serves_pods: bool) -> Value {
    let ranges = if services.is_empty() { json!({}) } else { json!({"range_matchers": services}) };
    let addresses = json!({"name": "ip", "typed_config": any("xds.type.matcher.v3.IPMatcher", ranges)});
    let mut matcher = json!({"matcher_tree": {"input": input("ip", "DestinationIPInput"), "custom_match": addresses}});
    if serves_pods {
        matcher["on_no_match"] = choice(Protocol::Undeclared, "direct-http", "direct-tcp");
    }
    matcher
}
