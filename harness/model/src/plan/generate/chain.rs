//! Fills a dialect's skeleton to make one filter chain (B1 to B20).

use chainproof_xds::proto::any;
use serde_json::{Value, json};

use super::builtin::{self, built_in};
use super::{ListenerSite, metrics, security, slots};
use crate::config::{Chain, Filter, Role};
use crate::dialect::{BEFORE_HCM, Entry, Skeleton, Switch, TCP};
use crate::manifest::{Mode, Protocol, Service};
use crate::names::{HCM, HCM_TYPE, Layer, TCP_PROXY, TCP_PROXY_TYPE};
use crate::plan::select::Selection;

/// What a chain's filters depend on.
#[derive(Clone)]
pub struct Site<'a> {
    pub listener: &'a ListenerSite,
    pub role: Role,
    /// The chain's fields, apart from its filters.
    pub body: Value,
    /// The port that plugins match on (S11).
    pub plugin_port: u16,
    pub protocol: Protocol,
    /// The service of a waypoint's chain.
    pub service: Option<&'a Service>,
    pub has_network_plugins: bool,
    pub has_network_exchange: bool,
    pub has_policies: bool,
    pub uses_inference_pool: bool,
    pub has_dynamic_dns: bool,
}

impl<'a> Site<'a> {
    pub fn new(listener: &'a ListenerSite, role: Role, body: Value, plugin_port: u16, protocol: Protocol) -> Self {
        Self {
            listener,
            role,
            body,
            plugin_port,
            protocol,
            service: None,
            has_network_plugins: true,
            has_network_exchange: role == Role::SidecarInbound,
            has_policies: role != Role::SidecarOutbound,
            uses_inference_pool: false,
            has_dynamic_dns: false,
        }
    }

    /// S10.
    pub fn side(&self) -> Mode {
        if matches!(self.role, Role::SidecarInbound | Role::Waypoint) { Mode::Server } else { Mode::Client }
    }
}

/// The fields of a connection manager that name its routes.
pub(super) fn rds(name: &str) -> Value {
    json!({"rds": {"config_source": builtin::ads(), "route_config_name": name}})
}

/// `routes` holds `rds` or `route_config`.
pub(super) fn http_chain(selection: &Selection, site: Site, routes: Value) -> Chain {
    let skeleton = if site.role == Role::Waypoint { &selection.dialect().waypoint } else { &selection.dialect().http };
    let mut filters = fill_skeleton(selection, &BEFORE_HCM, Layer::Network, &site);
    let mut manager = manager(site.listener, site.role, routes);
    manager.http = fill_skeleton(selection, skeleton, Layer::Http, &site);
    filters.push(manager);
    Chain::new(site.body, filters)
}

/// `stat_prefix` names the service, wherever a route sends it.
pub(super) fn tcp_chain(selection: &Selection, site: Site, stat_prefix: &str, cluster: &str) -> Chain {
    let mut filters = fill_skeleton(selection, &TCP, Layer::Network, &site);
    if site.has_dynamic_dns && site.role == Role::SidecarOutbound && selection.dialect().dynamic_dns {
        let name = "envoy.extensions.filters.network.sni_dynamic_forward_proxy";
        let config = any(&format!("{name}.v3.FilterConfig"), json!({}));
        filters.push(built_in(name, config, &["B19"], "the service has a wildcard host and DYNAMIC_DNS"));
    }
    let decoder = |name: &str, message: &str| {
        let config =
            any(&format!("envoy.extensions.filters.network.{name}.v3.{message}"), json!({"stat_prefix": stat_prefix}));
        built_in(&format!("envoy.filters.network.{name}"), config, &["B19"], "decodes the port's protocol")
    };
    match site.protocol {
        Protocol::Redis if selection.is_on(Switch::RedisFilter) => filters.push(decoder("redis_proxy", "RedisProxy")),
        Protocol::Mongo if selection.is_on(Switch::MongoFilter) => {
            filters.extend([decoder("mongo_proxy", "MongoProxy"), tcp_proxy(stat_prefix, cluster, "B19")]);
        }
        Protocol::Mysql if selection.is_on(Switch::MysqlFilter) => {
            filters.extend([decoder("mysql_proxy", "MySQLProxy"), tcp_proxy(stat_prefix, cluster, "B19")]);
        }
        _ => filters.push(tcp_proxy(stat_prefix, cluster, "B19")),
    }
    Chain::new(site.body, filters)
}

/// A catch-all or blackhole chain, which takes no plugin and no policy (B20).
pub(super) fn bare_chain(selection: &Selection, site: Site, cluster: &str) -> Chain {
    let skeleton = Skeleton { rule: "B20", entries: &[Entry::MetadataExchange, Entry::Stats] };
    let mut filters = fill_skeleton(selection, &skeleton, Layer::Network, &site);
    filters.push(tcp_proxy(cluster, cluster, "B20"));
    Chain::new(site.body, filters)
}

fn fill_skeleton(selection: &Selection, skeleton: &Skeleton, layer: Layer, site: &Site) -> Vec<Filter> {
    let plugins = selection.plugins_for(site.service);
    let mut filters = Vec::new();
    for entry in skeleton.entries {
        let mut more = match *entry {
            Entry::Slot(phase) => slots::fill(selection, phase, layer, site, &plugins),
            Entry::Custom | Entry::Jwt | Entry::Policy if !site.has_policies => continue,
            Entry::Custom => security::custom_filters(selection, layer, site),
            Entry::Jwt => security::jwt_filter(selection, site).into_iter().collect(),
            Entry::Policy => security::policy_filters(selection, layer, site),
            Entry::Stats => metrics::stats_filters(selection, site),
            Entry::HigressDefaults => builtin::higress_defaults(selection, site, &filters),
            entry => builtin::simple_entry(selection, entry, layer, site).into_iter().collect(),
        };
        more.iter_mut().for_each(|filter| filter.origin.rules.insert(0, skeleton.rule));
        filters.append(&mut more);
    }
    filters
}

pub(super) fn manager(listener: &ListenerSite, role: Role, mut fields: Value) -> Filter {
    let direction = if matches!(role, Role::SidecarInbound | Role::Waypoint) { "inbound" } else { "outbound" };
    fields["stat_prefix"] = format!("{direction}_{}", listener.name).into();
    fields["normalize_path"] = true.into();
    fields["use_remote_address"] = (role == Role::Gateway).into();
    fields["upgrade_configs"] = json!([{"upgrade_type": "websocket"}]);
    fields["stream_idle_timeout"] = "0s".into();
    built_in(HCM, any(HCM_TYPE, fields), &["B18"], "ends the network chain, and runs the HTTP filters")
}

pub(super) fn tcp_proxy(stat_prefix: &str, cluster: &str, rule: &'static str) -> Filter {
    let config = any(TCP_PROXY_TYPE, json!({"stat_prefix": stat_prefix, "cluster": cluster}));
    built_in(TCP_PROXY, config, &[rule], "ends the chain, and connects upstream")
}
