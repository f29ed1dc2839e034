//! The listeners and clusters with which a waypoint ends and starts HBONE tunnels (WP1).

use chainproof_resources::Mode;
use chainproof_resources::names::{HCM, HCM_TYPE, WAYPOINT_MAIN};
use chainproof_xds::proto::any;
use serde_json::{Value, json};

use super::{CONTEXT, ENCAP};
use crate::config::{Chain, Filter, Listener};
use crate::generate::builtin::{built_in, peer_metadata, router};
use crate::generate::chain::tcp_proxy;
use crate::generate::clusters::{Discovery, internal, plain_cluster};
use crate::generate::listener::{Termination, original_destination, socket_site, tls_socket};
use crate::generate::telemetry::{self, Logged};
use crate::generate::{Cluster, ListenerSite, SitedListener};
use crate::select::{Knowledge, Selection};

const TERMINATE: &str = "connect_terminate";
const ORIGINATE: &str = "connect_originate";
const INNER: &str = "inner_connect_originate";
const OUTER: &str = "outer_connect_originate";
const HBONE_PORT: u16 = 15008;

pub fn internal_site(name: &str, knowledge: Knowledge) -> ListenerSite {
    ListenerSite { name: name.to_owned(), port: None, context: CONTEXT, knowledge }
}

pub fn filter_state(name: &str, layer: &str) -> Filter {
    let config = any(&format!("envoy.extensions.filters.{layer}.set_filter_state.v3.Config"), json!({}));
    built_in(name, config, &["L8"], "keeps the address that the tunnel is for")
}

fn with_one_chain(site: ListenerSite, body: Value, listener_filters: Vec<Filter>, chain: Chain) -> SitedListener {
    SitedListener {
        site,
        inline_routes: Vec::new(),
        listener: Listener { body, listener_filters, chains: vec![chain] },
    }
}

pub fn terminate(selection: &Selection, knowledge: Knowledge) -> SitedListener {
    let action =
        json!({"cluster": WAYPOINT_MAIN, "upgrade_configs": [{"upgrade_type": "CONNECT", "connect_config": {}}]});
    let host =
        json!({"name": "default", "domains": ["*"], "routes": [{"match": {"connect_matcher": {}}, "route": action}]});
    let mut fields = json!({
        "stat_prefix": TERMINATE,
        "route_config": {"name": "default", "virtual_hosts": [host]},
        "http2_protocol_options": {"max_concurrent_streams": 100, "allow_connect": true},
        "server_name": "istio-envoy",
        "stream_idle_timeout": "0s",
        "use_remote_address": false,
        "forward_client_cert_details": "APPEND_FORWARD",
        "upgrade_configs": [{"upgrade_type": "CONNECT"}],
    });
    telemetry::add_logs(&mut fields, selection, Mode::Server, Logged::TunnelEnd);
    let mut manager = built_in(HCM, any(HCM_TYPE, fields), &["L8"], "ends the tunnel");
    let peer = peer_metadata("waypoint_downstream_peer_metadata", &["L8"]);
    manager.http = vec![peer, filter_state("connect_authority", "http"), router()];
    let mut socket = tls_socket(Termination { is_mutual: true, is_http: true });
    socket["name"] = "tls".into();
    let chain = Chain::new(json!({"name": "default", "transport_socket": socket}), vec![manager]);
    let body =
        json!({"name": TERMINATE, "address": {"socket_address": {"address": "0.0.0.0", "port_value": HBONE_PORT}}});
    with_one_chain(socket_site(TERMINATE.to_owned(), HBONE_PORT, CONTEXT, knowledge), body, Vec::new(), chain)
}

pub fn originating(selection: &Selection, knowledge: Knowledge) -> Vec<SitedListener> {
    let listener = |name: &str, authority: &str, listener_filters, first: Option<Filter>| {
        let mut fields = json!({"cluster": name, "tunneling_config": {"hostname": authority}});
        telemetry::add_logs(&mut fields, selection, Mode::Server, Logged::TunnelStart);
        let tunnel = tcp_proxy(name, fields, "L8");
        let chain = Chain::new(json!({}), first.into_iter().chain([tunnel]).collect());
        let body = json!({"name": name, "use_original_dst": false, "internal_listener": {}});
        with_one_chain(internal_site(name, knowledge), body, listener_filters, chain)
    };
    let mut listeners = vec![listener(ORIGINATE, "%DOWNSTREAM_LOCAL_ADDRESS%", vec![original_destination()], None)];
    if selection.dialect().waypoint_double_tunnel {
        let target = "%FILTER_STATE(istio.double_hbone.hbone_target_address:PLAIN)%";
        let propagate = filter_state("propagate_endpoint_metadata", "network");
        listeners.push(listener(INNER, target, Vec::new(), Some(propagate)));
        listeners.push(listener(OUTER, target, vec![original_destination()], None));
    }
    listeners
}

pub fn clusters(selection: &Selection, knowledge: Knowledge) -> Vec<Cluster> {
    let mut clusters = vec![
        internal(WAYPOINT_MAIN, WAYPOINT_MAIN, knowledge),
        internal(ENCAP, ORIGINATE, knowledge),
        plain_cluster(ORIGINATE, Discovery::OriginalDestination, knowledge),
    ];
    if selection.dialect().waypoint_double_tunnel {
        clusters.extend([
            internal(INNER, OUTER, knowledge),
            plain_cluster(OUTER, Discovery::OriginalDestination, knowledge),
        ]);
    }
    clusters
}
