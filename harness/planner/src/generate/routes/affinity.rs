//! What a route hashes to pick an endpoint, where its destination's rule asks for that (LS6).

use chainproof_resources::{ConsistentHash, Destination, Duration, Service};
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

use crate::select::Selection;

pub fn for_destination<'s>(selection: &'s Selection, to: &Destination) -> Option<&'s ConsistentHash> {
    selection.destination_rule(selection.known_service(&to.host)?)?.hash_for(&to.subset, to.port_number())
}

pub fn for_service<'s>(selection: &'s Selection, service: &'s Service, port: u16) -> Option<&'s ConsistentHash> {
    selection.destination_rule(service)?.hash_for("", Some(port))
}

/// `None` if it names nothing to hash.
pub fn hash_policy(hash: &ConsistentHash) -> Option<Value> {
    if let Some(name) = &hash.http_header_name {
        return Some(json!({"header": compact(json!({"header_name": name}))}));
    }
    if let Some(name) = &hash.http_query_parameter_name {
        return Some(json!({"query_parameter": compact(json!({"name": name}))}));
    }
    if let Some(is_used) = hash.use_source_ip {
        return Some(json!({"connection_properties": compact(json!({"source_ip": is_used}))}));
    }
    let cookie = hash.http_cookie.as_ref()?;
    let attributes = cookie.attributes.iter().map(|entry| compact(json!({"name": entry.name, "value": entry.value})));
    Some(json!({"cookie": compact(json!({
        "name": cookie.name,
        "ttl": cookie.ttl.as_ref().map(Duration::as_str),
        "path": cookie.path,
        "attributes": Vec::from_iter(attributes),
    }))}))
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::Role;

    use super::*;
    use crate::testing::{mesh, plan, proxy, resource};

    #[test]
    fn ls6_the_narrowest_policy_that_has_a_hash_decides_and_retries_keep_to_the_endpoint() {
        let hashed = |key: &str| format!("loadBalancer: {{consistentHash: {{{key}}}}}");
        let general = hashed("httpHeaderName: user");
        let on_port = hashed("httpCookie: {name: c, ttl: 1m}");
        let of_subset = hashed("httpQueryParameterName: u");
        let rule = format!(
            "host: cart, trafficPolicy: {{{general}, portLevelSettings: [{{port: {{number: 80}}, {on_port}}}]}}, \
             subsets: [{{name: v1, trafficPolicy: {{{of_subset}}}}}]"
        );
        for (destination, expected) in [
            ("", json!({"header": {"header_name": "user"}})),
            ("port: {number: 80}", json!({"cookie": {"name": "c", "ttl": "60s"}})),
            ("port: {number: 80}, subset: v1", json!({"query_parameter": {"name": "u"}})),
        ] {
            let http = format!("http: [{{route: [{{destination: {{host: cart, {destination}}}}}]}}]");
            let yaml = [
                resource("Service", "cart", "ports: [{name: http, port: 80}]"),
                resource("DestinationRule", "cart", &rule),
                resource("Gateway", "edge", "servers: [{port: {number: 80, name: a, protocol: HTTP}, hosts: ['*']}]"),
                resource("VirtualService", "cart", &format!("hosts: ['*'], gateways: [edge], {http}")),
            ];
            let config = plan(&mesh("istio-1.30", &yaml.concat()), &proxy(Role::Gateway, "")).config;
            let action = &config.routes[0]["virtual_hosts"][0]["routes"][0]["route"];
            assert_eq!(action["hash_policy"], json!([expected]), "{destination}");
            assert_eq!(action["retry_policy"]["retry_host_predicate"], Value::Null);
        }
    }
}
