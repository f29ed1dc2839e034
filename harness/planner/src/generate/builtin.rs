//! The filters that the control plane adds of its own accord (B5, B10 to B17).

use std::sync::LazyLock;

use chainproof_mesh::Role;
use chainproof_resources::dialect::{Entry, Switch};
use chainproof_resources::names::{
    HTTP_PREFIX, LOCAL_RATE_LIMIT_TYPE, Layer, METADATA_EXCHANGE, RBAC_TYPE, ROUTER, ROUTER_TYPE,
};
use chainproof_resources::{ApplyTo, OutboundMode, Protocol};
use chainproof_xds::proto::{self, any, items};
use serde_json::{Value, json};

use super::site::ChainSite;
use super::{hbone, istio_filters};
use crate::config::{Filter, Origin, Source};
use crate::select::Selection;

/// Every filter that some dialect can add by itself. `http.` and `network.` stand for `envoy.filters.http.` and so on.
pub const KNOWN_NAMES: &str = "istio.metadata_exchange istio.alpn istio.stats istio.waypoint.xfcc_client_identity \
    waypoint_upstream_peer_metadata waypoint_downstream_peer_metadata connect_authority propagate_endpoint_metadata \
    http.router http.cors http.fault http.grpc_stats http.grpc_web http.rbac http.ext_authz http.jwt_authn \
    http.ext_proc http.local_ratelimit http.stateful_session http.dynamic_forward_proxy http.on_demand.v3.OnDemand \
    http.custom_response http.compressor http.http_dubbo_transcoder http.mcp_sse_stateful_session \
    golang-filter-mcp-session golang-filter-mcp-server network.http_connection_manager network.tcp_proxy network.rbac \
    network.ext_authz network.mongo_proxy network.mysql_proxy network.redis_proxy \
    envoy.extensions.filters.network.sni_dynamic_forward_proxy";

pub(super) fn built_in(name: &str, config: Value, rules: &[&'static str], reason: &'static str) -> Filter {
    Filter::new(name, config, Origin::new(Source::BuiltIn, rules, reason))
}

/// A filter of stock Envoy. `message` is below `envoy.extensions.filters.http.<name>.v3.`.
fn stock(name: &str, message: &str, fields: Value, rules: &[&'static str], reason: &'static str) -> Filter {
    let config = any(&format!("envoy.extensions.filters.http.{name}.v3.{message}"), fields);
    built_in(&format!("{HTTP_PREFIX}{name}"), config, rules, reason)
}

const ALWAYS: &str = "always in this place";

/// The filters that are the same wherever they stand. Every chain of every proxy shares them.
struct Constant {
    network_exchange: Filter,
    inbound_http_exchange: Filter,
    grpc_stats: Filter,
    alpn: Filter,
    fault: Filter,
    cors: Filter,
}

static CONSTANT: LazyLock<Constant> = LazyLock::new(|| {
    let grpc_stats = json!({"emit_filter_state": true, "stats_for_all_methods": false});
    Constant {
        network_exchange: exchange(istio_filters::network_exchange()),
        inbound_http_exchange: exchange(istio_filters::inbound_http_exchange()),
        grpc_stats: stock("grpc_stats", "FilterConfig", grpc_stats, &["B12"], ALWAYS),
        alpn: built_in("istio.alpn", istio_filters::alpn(), &["B13"], "on gateways and outbound chains"),
        fault: stock("fault", "HTTPFault", json!({}), &[], ALWAYS),
        cors: stock("cors", "Cors", json!({}), &["D5"], ALWAYS),
    }
});

fn exchange(config: Value) -> Filter {
    built_in(METADATA_EXCHANGE, config, &["B5"], "learns the peer's identity, for telemetry")
}

pub(super) fn router(selection: &Selection) -> Filter {
    let is_quiet = selection.proxy_config.proxy_headers.envoy_debug_headers.disabled;
    let fields = proto::compact(json!({"suppress_envoy_headers": is_quiet}));
    built_in(ROUTER, any(ROUTER_TYPE, fields), &[], "ends the chain, and sends the request upstream")
}

pub(super) fn listener_filter(name: &str, message: &str) -> Filter {
    built_in(&format!("envoy.filters.listener.{name}"), any(message, json!({})), &[], "the listener's chains need it")
}

/// An entry that holds one filter or none.
pub(super) fn simple_entry(selection: &Selection, entry: Entry, layer: Layer, site: &ChainSite) -> Option<Filter> {
    let dialect = selection.dialect();
    let is_client = matches!(site.role, Role::Gateway | Role::SidecarOutbound);
    Some(match entry {
        Entry::MetadataExchange if !selection.is_on(Switch::MetadataExchange) => return None,
        Entry::MetadataExchange if layer == Layer::Http && !site.has_http_exchange => return None,
        Entry::MetadataExchange if layer == Layer::Http && site.role == Role::SidecarInbound => {
            CONSTANT.inbound_http_exchange.clone()
        }
        Entry::MetadataExchange if layer == Layer::Http => exchange(istio_filters::outbound_http_exchange(selection)),
        Entry::MetadataExchange if site.has_network_exchange => CONSTANT.network_exchange.clone(),
        Entry::InferencePool if picks_inference_endpoints(selection, site) => stock(
            "ext_proc",
            "ExternalProcessor",
            istio_filters::endpoint_picker(),
            &["B11"],
            "picks endpoints for an InferencePool",
        ),
        Entry::GrpcWeb if site.protocol == Protocol::GrpcWeb => {
            stock("grpc_web", "GrpcWeb", json!({}), &["B12"], "the port is gRPC-Web")
        }
        Entry::GrpcStats if !dialect.switched_built_ins || selection.is_on(Switch::GrpcStats) => {
            CONSTANT.grpc_stats.clone()
        }
        Entry::Alpn if is_client && selection.is_on(Switch::AlpnFilter) => CONSTANT.alpn.clone(),
        Entry::Fault => CONSTANT.fault.clone(),
        Entry::Cors => CONSTANT.cors.clone(),
        Entry::StatefulSession if is_client && selection.is_on(Switch::PersistentSession) => {
            stock("stateful_session", "StatefulSession", json!({}), &["B15"], "persistent sessions are switched on")
        }
        Entry::Xfcc if hbone::forwards_client_identity(selection) => hbone::client_identity_header(),
        Entry::OnDemand
            if selection.mesh.control_plane.has_scoped_routes() && selection.is_on(Switch::OnDemandRoutes) =>
        {
            let config = any("envoy.extensions.filters.http.on_demand.v3.OnDemand", json!({}));
            built_in("envoy.filters.http.on_demand.v3.OnDemand", config, &["B17"], "routes are fetched on demand")
        }
        Entry::UpstreamPeerMetadata => hbone::upstream_peer(),
        Entry::Router => router(selection),
        _ => return None,
    })
}

/// One for the chain's wildcard host, and one for the hosts that the mesh does not know (B16).
pub(super) fn forward_proxies(selection: &Selection, site: &ChainSite) -> Vec<Filter> {
    let proxy = |cache, reason| {
        stock("dynamic_forward_proxy", "FilterConfig", json!({"dns_cache_config": cache}), &["B16"], reason)
    };
    let mut filters = Vec::new();
    if let Some(host) = site.forwarded_host() {
        filters.push(proxy(istio_filters::host_dns_cache(host), "the service has a wildcard host"));
    }
    if site.role == Role::SidecarOutbound && selection.outbound_mode() == OutboundMode::AllowAnyDynamicDns {
        filters.push(proxy(istio_filters::any_host_dns_cache(selection), "unknown hosts are resolved by DNS"));
    }
    filters
}

/// Higress has a switch for it, and Istio looks for a route to an InferencePool (B11).
fn picks_inference_endpoints(selection: &Selection, site: &ChainSite) -> bool {
    if selection.dialect().switched_built_ins {
        selection.is_on(Switch::InferenceExtension)
    } else {
        site.uses_inference_pool
    }
}

/// A Higress gateway's `rbac` and `local_ratelimit`. Each gives way to an earlier filter of its name, and to any patch
/// that seems to insert its like, whatever that patch matches (B10).
pub(super) fn higress_defaults(selection: &Selection, site: &ChainSite, earlier: &[Filter]) -> Vec<Filter> {
    const REASON: &str = "a default of Higress gateways, for routes to configure";
    if site.role != Role::Gateway {
        return Vec::new();
    }
    let inserted = || {
        selection.patches.to(ApplyTo::HttpFilter).filter(|patch| patch.operation.inserts()).map(|patch| &patch.value)
    };
    let has_type = |value: &Value, message| proto::packed_type(&value["typed_config"]) == message;
    let discovers_rbac =
        |value: &Value| items(&value["config_discovery"]["type_urls"]).contains(&proto::type_url(RBAC_TYPE).into());
    let is_bare = |value: &Value| value.get("typed_config").is_none() && value.get("config_discovery").is_none();
    let mut defaults = Vec::new();
    if !inserted().any(|value| has_type(value, RBAC_TYPE) || discovers_rbac(value)) {
        defaults.push(stock("rbac", "RBAC", json!({}), &["B10"], REASON));
    }
    if !inserted().any(|value| has_type(value, LOCAL_RATE_LIMIT_TYPE) || is_bare(value)) {
        let fields = json!({"stat_prefix": "http_local_rate_limiter"});
        defaults.push(stock("local_ratelimit", "LocalRateLimit", fields, &["B10"], REASON));
    }
    defaults.retain(|filter| earlier.iter().all(|other| other.name() != filter.name()));
    defaults
}
