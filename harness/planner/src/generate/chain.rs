//! Fills a dialect's skeleton to make one filter chain (B1 to B20).

use chainproof_mesh::Role;
use chainproof_resources::dialect::{BEFORE_HCM, Entry, Skeleton, Switch, TCP};
use chainproof_resources::names::{HCM, HCM_TYPE, Layer, TCP_PROXY, TCP_PROXY_TYPE};
use chainproof_resources::{Mode, Normalization, Protocol};
use chainproof_xds::proto::{any, object};
use serde_json::{Value, json};

use super::builtin::{self, built_in};
use super::clusters::BLACK_HOLE;
use super::config_source::ads;
use super::site::ChainSite;
use super::telemetry::{self, Logged};
use super::{istio_filters, manager, security, slots};
use crate::config::{Chain, Filter};
use crate::select::{Position, Selection};

/// The fields of a connection manager that name its routes.
pub(super) fn rds(name: &str) -> Value {
    json!({"rds": {"config_source": ads(), "route_config_name": name}})
}

/// `routes` holds `rds` or `route_config`.
pub(super) fn http_chain(selection: &Selection, site: ChainSite, routes: Value) -> Chain {
    let skeleton = if site.role == Role::Waypoint { &selection.dialect().waypoint } else { &selection.dialect().http };
    let mut filters = fill_skeleton(selection, &BEFORE_HCM, Layer::Network, &site);
    let mut manager = manager(selection, &site, routes);
    manager.http = fill_skeleton(selection, skeleton, Layer::Http, &site);
    filters.push(manager);
    Chain::new(site.body, filters)
}

/// The fields of a TCP proxy with one destination.
pub(super) fn to_cluster(name: &str) -> Value {
    object([("cluster", name.into())])
}

/// `target` holds `cluster` or `weighted_clusters`.
pub(super) fn tcp_chain(selection: &Selection, site: ChainSite, stat_prefix: &str, mut target: Value) -> Chain {
    let mut filters = fill_skeleton(selection, &TCP, Layer::Network, &site);
    add_idle_timeout(&mut target, selection);
    telemetry::add_chain_logs(&mut target, selection, &site, Logged::TcpProxy);
    if let Some(host) = site.forwarded_host() {
        let name = "envoy.extensions.filters.network.sni_dynamic_forward_proxy";
        let fields = json!({"dns_cache_config": istio_filters::host_dns_cache(host), "port_value": site.plugin_port});
        let config = any(&format!("{name}.v3.FilterConfig"), fields);
        filters.push(built_in(name, config, &["B19"], "the service has a wildcard host and DYNAMIC_DNS"));
    }
    let decoder = |name: &str, message: &str, mut fields: Value| {
        fields["stat_prefix"] = stat_prefix.into();
        let config = any(&format!("envoy.extensions.filters.network.{name}.v3.{message}"), fields);
        built_in(&format!("envoy.filters.network.{name}"), config, &["B19"], "decodes the port's protocol")
    };
    match site.protocol {
        Protocol::Redis if selection.is_on(Switch::RedisFilter) => {
            let cluster = target.get("cluster").unwrap_or(&target["weighted_clusters"]["clusters"][0]["name"]);
            let routes = json!({"catch_all_route": {"cluster": cluster}});
            let fields = json!({"settings": {"op_timeout": "5s"}, "latency_in_micros": true, "prefix_routes": routes});
            filters.push(decoder("redis_proxy", "RedisProxy", fields));
        }
        Protocol::Mongo if selection.is_on(Switch::MongoFilter) => {
            filters.extend([decoder("mongo_proxy", "MongoProxy", json!({})), tcp_proxy(stat_prefix, target, "B19")]);
        }
        Protocol::Mysql if selection.is_on(Switch::MysqlFilter) => {
            filters.extend([decoder("mysql_proxy", "MySQLProxy", json!({})), tcp_proxy(stat_prefix, target, "B19")]);
        }
        _ => filters.push(tcp_proxy(stat_prefix, target, "B19")),
    }
    Chain::new(site.body, filters)
}

/// The proxy's own, unless a DestinationRule has set one.
fn add_idle_timeout(target: &mut Value, selection: &Selection) {
    if let Some(timeout) = manager::idle_timeout(selection).filter(|_| target["idle_timeout"].is_null()) {
        target["idle_timeout"] = timeout.into();
    }
}

/// The chain for the connections that no service accounts for.
pub(super) fn catch_all_chain(selection: &Selection, site: ChainSite, cluster: &str) -> Chain {
    let mut target = to_cluster(cluster);
    add_idle_timeout(&mut target, selection);
    telemetry::add_chain_logs(&mut target, selection, &site, Logged::TcpProxy);
    bare_chain(selection, site, cluster, target)
}

/// The chain for connections to the port that captures them, which would loop.
pub(super) fn black_hole_chain(selection: &Selection, site: ChainSite) -> Chain {
    bare_chain(selection, site, BLACK_HOLE, to_cluster(BLACK_HOLE))
}

/// It takes no plugin and no policy (B20).
fn bare_chain(selection: &Selection, site: ChainSite, cluster: &str, target: Value) -> Chain {
    let skeleton = Skeleton { rule: "B20", entries: &[Entry::MetadataExchange, Entry::Stats] };
    let mut filters = fill_skeleton(selection, &skeleton, Layer::Network, &site);
    filters.push(tcp_proxy(cluster, target, "B20"));
    Chain::new(site.body, filters)
}

fn fill_skeleton(selection: &Selection, skeleton: &Skeleton, layer: Layer, site: &ChainSite) -> Vec<Filter> {
    let plugins = selection.plugins_for(site.service);
    let mut filters = Vec::with_capacity(skeleton.entries.len());
    for &entry in skeleton.entries {
        let position = Position { entry, layer, role: site.role, is_behind_tunnel: site.is_behind_tunnel() };
        // Policies attach to the whole proxy, or to one service of a waypoint.
        let shared = |build: &dyn Fn() -> Vec<Filter>| match site.service {
            Some(_) => build(),
            None => selection.policy_filters.get_or_build(position, build),
        };
        let mut more = match entry {
            Entry::Slot(phase) => slots::fill(selection, phase, layer, site, &plugins),
            Entry::Custom | Entry::Jwt | Entry::Policy if !site.has_policies => continue,
            Entry::Custom => shared(&|| security::custom_filters(selection, layer, site)),
            Entry::Jwt => shared(&|| security::jwt_filter(selection, site).into_iter().collect()),
            Entry::Policy => shared(&|| security::policy_filters(selection, layer, site)),
            Entry::Stats => shared(&|| telemetry::stats_filters(selection, site)),
            Entry::DynamicForwardProxy => builtin::forward_proxies(selection, site),
            Entry::HigressDefaults => builtin::higress_defaults(selection, site, &filters),
            entry => builtin::simple_entry(selection, entry, layer, site).into_iter().collect(),
        };
        for filter in &mut more {
            filter.origin.rules.insert(0, skeleton.rule);
        }
        filters.append(&mut more);
    }
    filters
}

/// A connection manager with `fields`, and the settings that every one has (B26).
fn manager(selection: &Selection, site: &ChainSite, mut fields: Value) -> Filter {
    let is_server = site.side() == Mode::Server;
    let normalization = selection.mesh.config.path_normalization.normalization;
    let decodes_slashes = normalization == Normalization::DecodeAndMergeSlashes;
    let direction = if is_server { "inbound" } else { "outbound" };
    if fields["stat_prefix"].is_null() {
        fields["stat_prefix"] = format!("{direction}_{};", site.listener.name).into();
    }
    fields["normalize_path"] = (normalization != Normalization::None).into();
    if normalization >= Normalization::MergeSlashes {
        fields["merge_slashes"] = true.into();
    }
    fields["path_with_escaped_slashes_action"] =
        if decodes_slashes { "UNESCAPE_AND_FORWARD" } else { "KEEP_UNCHANGED" }.into();
    fields["use_remote_address"] = (site.role == Role::Gateway).into();
    fields["upgrade_configs"] = json!([{"upgrade_type": "websocket"}]);
    fields["stream_idle_timeout"] = "0s".into();
    fields["proxy_100_continue"] = true.into();
    if is_server && site.protocol.is_http2() {
        fields["http2_protocol_options"] = json!({});
    }
    manager::add_proxy_settings(&mut fields, selection, site.role);
    telemetry::add_chain_logs(&mut fields, selection, site, Logged::Manager);
    if !selection.outlines_chains() {
        telemetry::add_tracing(&mut fields, selection, site);
    }
    built_in(HCM, any(HCM_TYPE, fields), &["B18"], "ends the network chain, and runs the HTTP filters")
}

pub(super) fn tcp_proxy(stat_prefix: &str, mut fields: Value, rule: &'static str) -> Filter {
    fields["stat_prefix"] = stat_prefix.into();
    built_in(TCP_PROXY, any(TCP_PROXY_TYPE, fields), &[rule], "ends the chain, and connects upstream")
}
