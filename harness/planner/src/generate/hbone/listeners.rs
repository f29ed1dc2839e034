//! The listeners that end and start tunnels (WP1, WP7).

use chainproof_resources::names::{
    DOWNSTREAM_TLS_TYPE, HBONE_PORT, HCM, HCM_TYPE, INNER_TUNNEL, OUTER_TUNNEL, TUNNEL_END, TUNNEL_START, WAYPOINT_MAIN,
};
use chainproof_resources::{Context, Mode};
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use super::state;
use crate::config::{Chain, Filter, Listener};
use crate::generate::builtin::{built_in, router};
use crate::generate::chain::tcp_proxy;
use crate::generate::listener::{original_destination, socket_site};
use crate::generate::telemetry::{self, Logged};
use crate::generate::tls::tunnel_context;
use crate::generate::{ListenerSite, SitedListener, manager};
use crate::select::{Knowledge, Selection};

/// The site of `main_internal`, which gets what comes out of a tunnel.
pub fn main_site(knowledge: Knowledge) -> ListenerSite {
    internal_site(WAYPOINT_MAIN, Context::SidecarInbound, knowledge)
}

fn internal_site(name: &str, context: Context, knowledge: Knowledge) -> ListenerSite {
    ListenerSite { name: name.to_owned(), port: None, context, knowledge }
}

pub fn terminate(selection: &Selection, knowledge: Knowledge) -> SitedListener {
    let context = json!({"common_tls_context": tunnel_context(selection, None), "require_client_certificate": true});
    let socket = object([("name", "tls".into()), ("typed_config", any(DOWNSTREAM_TLS_TYPE, context))]);
    let chain_body = object([("name", "default".into()), ("transport_socket", socket)]);
    let mut body = json!({
        "name": TUNNEL_END,
        "address": {"socket_address": {"address": "0.0.0.0", "port_value": HBONE_PORT}},
        "connection_balance_config": {"exact_balance": {}},
    });
    telemetry::add_logs(&mut body, selection, Mode::Server, Logged::Listener);
    let chains = vec![Chain::new(chain_body, vec![connect_manager(selection)])];
    SitedListener {
        site: socket_site(TUNNEL_END.to_owned(), HBONE_PORT, Context::SidecarInbound, knowledge),
        inline_routes: Vec::new(),
        listener: Listener { body, listener_filters: Vec::new(), chains },
    }
}

/// It takes CONNECT and nothing else.
fn connect_manager(selection: &Selection) -> Filter {
    let upgrade = json!({"upgrade_type": "CONNECT", "connect_config": {}});
    let route =
        json!({"match": {"connect_matcher": {}}, "route": {"cluster": WAYPOINT_MAIN, "upgrade_configs": [upgrade]}});
    let host = json!({"name": "default", "domains": ["*"], "routes": [route]});
    let mut fields = json!({
        "stat_prefix": TUNNEL_END,
        "route_config": {"name": "default", "virtual_hosts": [host]},
        "http2_protocol_options": {
            "max_concurrent_streams": 100,
            "allow_connect": true,
            "connection_keepalive": {"interval": "10s", "timeout": "20s"},
        },
        "stream_idle_timeout": "0s",
        "use_remote_address": false,
        "upgrade_configs": [{"upgrade_type": "CONNECT"}],
    });
    manager::add_tunnel_settings(&mut fields, selection);
    telemetry::add_logs(&mut fields, selection, Mode::Server, Logged::TunnelEnd);
    let mut filter = built_in(HCM, any(HCM_TYPE, fields), &["L8"], "ends the tunnel");
    filter.http = vec![state::downstream_peer(), state::keep_connect_request(selection), router(selection)];
    filter
}

/// Starts a tunnel to the address that the connection was for.
pub fn originate(selection: &Selection, context: Context, knowledge: Knowledge) -> SitedListener {
    let site = internal_site(TUNNEL_START, context, knowledge);
    originating(selection, site, json!({"hostname": "%DOWNSTREAM_LOCAL_ADDRESS%"}))
}

/// A waypoint reaches another network by a tunnel to the pod, inside one to that network's gateway.
pub fn originate_twice(selection: &Selection, knowledge: Knowledge) -> [SitedListener; 2] {
    let with_header = |name: &str, key: &str, value: &str| {
        let header = compact(json!({"key": key, "value": value}));
        let headers = json!([{"header": header, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"}]);
        let tunnel = json!({"hostname": state::reading(state::REMOTE_TARGET), "headers_to_add": headers});
        originating(selection, internal_site(name, Context::SidecarInbound, knowledge), tunnel)
    };
    let network = selection.proxy.metadata.get("NETWORK").map_or("", String::as_str);
    let mut inner = with_header(INNER_TUNNEL, "x-forwarded-network", network);
    inner.listener.listener_filters.clear();
    inner.listener.chains[0].filters.insert(0, state::keep_endpoint(selection));
    [inner, with_header(OUTER_TUNNEL, "x-istio-source", "waypoint")]
}

/// An internal listener that sends all it gets through a tunnel, by the cluster of its own name.
fn originating(selection: &Selection, site: ListenerSite, tunnel: Value) -> SitedListener {
    let name = site.name.as_str();
    let side = if site.context == Context::SidecarInbound { Mode::Server } else { Mode::Client };
    let mut fields = object([("cluster", name.into()), ("tunneling_config", tunnel)]);
    telemetry::add_logs(&mut fields, selection, side, Logged::TunnelStart);
    let mut body = json!({"name": name, "use_original_dst": false, "internal_listener": {}});
    telemetry::add_logs(&mut body, selection, side, Logged::Listener);
    let chains = vec![Chain::new(json!({}), vec![tcp_proxy(name, fields, "L8")])];
    let listener = Listener { body, listener_filters: vec![original_destination()], chains };
    SitedListener { site, inline_routes: Vec::new(), listener }
}
