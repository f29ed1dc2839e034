//! What the listeners of every kind of proxy share.

use chainproof_xds::proto::any;
use serde_json::{Value, json};

use super::builtin::listener_filter;
use super::{ListenerSite, SitedListener};
use crate::config::{Chain, Listener};
use crate::manifest::Context;
use crate::names::{DOWNSTREAM_TLS_TYPE, HTTP_INSPECTOR_TYPE, TLS_INSPECTOR_TYPE, TLS_SOCKET};
use crate::plan::select::Knowledge;

/// The application protocols that the HTTP inspector finds.
pub const PLAIN_HTTP: &[&str] = &["http/1.1", "h2c"];

pub fn socket_site(name: String, port: u16, context: Context, knowledge: Knowledge) -> ListenerSite {
    ListenerSite { name, port: Some(port), context, knowledge }
}

/// A listener with the inspectors that its chains need.
pub fn listener(site: &ListenerSite, address: &str, chains: Vec<Chain>) -> SitedListener {
    let direction = if site.context == Context::SidecarInbound { "INBOUND" } else { "OUTBOUND" };
    let body = match site.port {
        Some(port) => {
            json!({"name": site.name, "address": {"socket_address": {"address": address, "port_value": port}}, "traffic_direction": direction})
        }
        None => json!({"name": site.name, "internal_listener": {}, "traffic_direction": direction}),
    };
    let some_chain = |test: &dyn Fn(&Value) -> bool| chains.iter().any(|chain| test(chain.matches()));
    let mut listener_filters = Vec::new();
    let is_protocol_matched = |matches: &Value| matches.get("application_protocols").is_some();
    if some_chain(&|matches| {
        matches.get("server_names").is_some() || matches["transport_protocol"] == "tls" || is_protocol_matched(matches)
    }) {
        listener_filters.push(listener_filter("tls_inspector", TLS_INSPECTOR_TYPE));
    }
    if some_chain(&|matches| is_protocol_matched(matches) && matches["transport_protocol"] != "tls") {
        listener_filters.push(listener_filter("http_inspector", HTTP_INSPECTOR_TYPE));
    }
    SitedListener {
        site: site.clone(),
        inline_routes: Vec::new(),
        listener: Listener { body, listener_filters, chains },
    }
}

pub fn original_destination() -> crate::config::Filter {
    listener_filter("original_dst", "envoy.extensions.filters.listener.original_dst.v3.OriginalDst")
}

pub fn tls_socket(is_mutual: bool, is_http: bool) -> Value {
    let protocols = if is_http { json!({"alpn_protocols": ["h2", "http/1.1"]}) } else { json!({}) };
    let context = json!({"common_tls_context": protocols, "require_client_certificate": is_mutual});
    json!({"name": TLS_SOCKET, "typed_config": any(DOWNSTREAM_TLS_TYPE, context)})
}
