//! How a route keeps a client on one endpoint: by a hash (LS6), or by a session (LS8).

use chainproof_resources::dialect::Switch;
use chainproof_resources::{ConsistentHash, Destination, Duration, HttpRoute, Service};
use chainproof_xds::proto::{any, compact};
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

/// The config of `stateful_session` for a service whose labels ask for persistent sessions.
pub fn session(selection: &Selection, service: &Service) -> Option<Value> {
    if !selection.is_on(Switch::PersistentSession) {
        return None;
    }
    let label = |key: &str| service.labels.get(key).filter(|value| !value.is_empty());
    let (kind, message, fields) = match label("istio.io/persistent-session") {
        Some(cookie) => {
            let (name, path) = cookie.split_once(':').unwrap_or((cookie, "/"));
            ("cookie", "CookieBasedSessionState", json!({"cookie": {"name": name, "path": path}}))
        }
        None => ("header", "HeaderBasedSessionState", json!({"name": label("istio.io/persistent-session-header")?})),
    };
    let config = any(&format!("envoy.extensions.http.stateful_session.{kind}.v3.{message}"), fields);
    let state = json!({"name": format!("envoy.http.stateful_session.{kind}"), "typed_config": config});
    let message = "envoy.extensions.filters.http.stateful_session.v3.StatefulSessionPerRoute";
    Some(any(message, json!({"stateful_session": {"session_state": state}})))
}

/// Of the services that a rule forwards to, the last decides, unless two in a row have sessions.
pub fn session_of_rule(selection: &Selection, rule: &HttpRoute) -> Option<Value> {
    let mut chosen = None;
    for to in used_destinations(rule) {
        let own = selection.known_service(&to.host).and_then(|service| session(selection, service));
        if own.is_some() && chosen.is_some() {
            break;
        }
        chosen = own;
    }
    chosen
}

/// `holder` is a route or a virtual host.
pub fn add_session(holder: &mut Value, session: Option<Value>) {
    if let Some(session) = session {
        holder["typed_per_filter_config"]["envoy.filters.http.stateful_session"] = session;
    }
}

/// A sole one, whatever its weight, or those that have a weight.
pub fn used_destinations(rule: &HttpRoute) -> impl Iterator<Item = &Destination> {
    rule.route.iter().filter(|to| to.weight > 0 || rule.route.len() == 1).map(|to| &to.destination)
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::Role;

    use super::*;
    use crate::testing::{mesh, plan, proxy, resource};

    #[test]
    fn ls8_a_service_s_label_gives_its_host_a_session_if_the_switch_is_on() {
        for (is_on, label, expected) in [
            (true, "persistent-session", json!("envoy.http.stateful_session.cookie")),
            (true, "persistent-session-header", json!("envoy.http.stateful_session.header")),
            (false, "persistent-session", Value::Null),
        ] {
            let metadata = format!("{{name: cart, labels: {{istio.io/{label}: id}}}}");
            let spec = "{ports: [{name: http, port: 80}]}";
            let mut mesh =
                mesh("istio-1.30", &format!("{{apiVersion: v1, kind: Service, metadata: {metadata}, spec: {spec}}}"));
            mesh.control_plane.switches.insert(Switch::PersistentSession, is_on);
            let config = plan(&mesh, &proxy(Role::SidecarOutbound, "")).config;
            let configs = &config.routes[0]["virtual_hosts"][0]["typed_per_filter_config"];
            let state = &configs["envoy.filters.http.stateful_session"]["stateful_session"]["session_state"];
            assert_eq!(state["name"], expected, "{is_on}, {label}");
        }
    }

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
