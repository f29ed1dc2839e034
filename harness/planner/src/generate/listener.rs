//! What the listeners of every kind of proxy share.

use std::collections::BTreeSet;

use chainproof_resources::names::{HTTP_INSPECTOR_TYPE, TLS_INSPECTOR_TYPE};
use chainproof_resources::{Context, Duration};
use chainproof_xds::proto::{compact, object};
use serde_json::{Value, json};

use super::builtin::listener_filter;
use super::routes::virtual_host;
use super::{ListenerSite, SitedListener};
use crate::config::{Chain, Filter, Listener};
use crate::select::{Knowledge, Selection};

/// The application protocols that the HTTP inspector finds.
pub const PLAIN_HTTP: &[&str] = &["http/1.1", "h2c"];

/// Those that a sidecar offers under mTLS, whatever it carries.
pub const MESH_ANY: &[&str] = &["istio", "istio-peer-exchange", "istio-http/1.0", "istio-http/1.1", "istio-h2"];

pub fn socket_site(name: String, port: u16, context: Context, knowledge: Knowledge) -> ListenerSite {
    ListenerSite { name, port: Some(port), context, knowledge }
}

/// A listener with no listener filters.
pub fn bare_listener(site: &ListenerSite, address: &str, chains: Vec<Chain>) -> SitedListener {
    let direction = if site.context == Context::SidecarInbound { "INBOUND" } else { "OUTBOUND" };
    let place = match site.port {
        Some(port) => ("address", json!({"socket_address": {"address": address, "port_value": port}})),
        None => ("internal_listener", json!({})),
    };
    let body = object([("name", site.name.as_str().into()), place, ("traffic_direction", direction.into())]);
    let listener = Listener { body, listener_filters: Vec::new(), chains };
    SitedListener { site: site.clone(), inline_routes: Vec::new(), listener }
}

/// Has a listener accept one connection for each event on its socket (LS4).
pub fn limit_accepts(body: &mut Value) {
    body["max_connections_to_accept_per_socket_event"] = 1.into();
}

/// Spreads connections evenly over the workers, if the proxy's metadata has this flag.
pub fn balance_if(body: &mut Value, selection: &Selection, flag: &str) {
    if selection.proxy.is_set(flag) {
        body["connection_balance_config"] = json!({"exact_balance": {}});
    }
}

/// How long a sidecar waits for a client's first bytes. By default there is no end to it.
pub fn detection_timeout<'s>(selection: &'s Selection) -> &'s str {
    selection.mesh.config.protocol_detection_timeout.as_ref().map_or("0s", Duration::as_str)
}

/// The field of a server's connection manager that holds its routes, for one host.
pub fn inline_routes(name: &str, service_port: u16, domain: &str, routes: Vec<Value>) -> Value {
    let host = virtual_host(format!("inbound|http|{service_port}"), vec![domain.to_owned()], routes);
    let fields = [("name", name.into()), ("virtual_hosts", vec![host].into()), ("validate_clusters", false.into())];
    object([("route_config", object(fields))])
}

pub fn tls_inspector() -> Filter {
    let mut filter = listener_filter("tls_inspector", TLS_INSPECTOR_TYPE);
    filter.body["typed_config"]["initial_read_buffer_size"] = 512.into();
    filter
}

pub fn http_inspector() -> Filter {
    listener_filter("http_inspector", HTTP_INSPECTOR_TYPE)
}

/// Switches a listener filter off for connections to these ports.
pub fn unless_on(mut filter: Filter, ports: BTreeSet<u16>) -> Filter {
    let rule = |port: u16| {
        let range = json!({"start": (port > 0).then_some(port), "end": u32::from(port) + 1});
        json!({"destination_port_range": compact(range)})
    };
    let mut rules: Vec<_> = ports.into_iter().map(rule).collect();
    match rules.len() {
        0 => {}
        1 => filter.body["filter_disabled"] = rules.remove(0),
        _ => filter.body["filter_disabled"] = json!({"or_match": {"rules": rules}}),
    }
    filter
}

pub fn original_destination() -> Filter {
    listener_filter("original_dst", "envoy.extensions.filters.listener.original_dst.v3.OriginalDst")
}
