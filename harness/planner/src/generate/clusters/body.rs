//! Puts one cluster together, starting with its name and how it finds its endpoints (CL4).

use chainproof_resources::{Resolution, Service};
use chainproof_xds::proto::{any, object};
use serde_json::{Value, json};

use super::discovery::Discovery;
use super::metadata::{StatWords, exchange_metadata, name_policy, name_services, name_statistics};
use super::upstream::Upstream;
use super::{balancing, pool, protocol};
use crate::endpoints::{self, ServiceSubset};
use crate::generate::Cluster;
use crate::generate::config_source::ads;
use crate::generate::istio_filters::host_dns_cache;
use crate::select::{Knowledge, Selection};

/// What every cluster of one type starts with.
pub fn named_cluster(name: &str, discovery: Discovery) -> Value {
    let mut body = object([("name", name.into()), ("type", discovery.name().into())]);
    name_statistics(&mut body, name);
    match discovery {
        Discovery::Eds => body["eds_cluster_config"] = object([("eds_config", ads()), ("service_name", name.into())]),
        Discovery::OriginalDestination => body["lb_policy"] = "CLUSTER_PROVIDED".into(),
        _ => {}
    }
    body
}

/// All but its transport sockets.
pub fn service_cluster(selection: &Selection, name: &str, upstream: &Upstream) -> Cluster {
    let ServiceSubset { service, port, .. } = upstream.target;
    let discovery = upstream.discovery(selection);
    let mut body = named_cluster(name, discovery);
    match discovery {
        Discovery::StrictDns | Discovery::LogicalDns => {
            resolve_by_dns(selection, &mut body, upstream);
            body["load_assignment"] = endpoints::inline(selection, name, upstream.target);
        }
        Discovery::OriginalDestination => override_port(&mut body, service, port.number),
        Discovery::Static | Discovery::Eds => {}
    }
    name_services(&mut body, [service]);
    let words =
        StatWords { host: &service.host, service: Some(service), subset: upstream.subset_name(), port, target_port: 0 };
    words.rename_statistics(&mut body, &selection.mesh.config.outbound_cluster_stat_name);
    balancing::balance(selection, &mut body, upstream);
    with_policy(selection, body, upstream)
}

/// The same for a service whose clients each name the host that they want.
pub fn dynamic_dns_cluster(selection: &Selection, name: &str, upstream: &Upstream) -> Cluster {
    with_policy(selection, forward_proxy(name, host_dns_cache(&upstream.target.service.host)), upstream)
}

fn with_policy(selection: &Selection, mut body: Value, upstream: &Upstream) -> Cluster {
    let policy = &upstream.policy;
    protocol::set_outbound(selection, &mut body, upstream);
    pool::limit_connections(selection, &mut body, policy);
    if let Some(settings) = policy.outlier_detection {
        body["outlier_detection"] = pool::outlier_detection(settings);
    }
    name_policy(&mut body, upstream);
    exchange_metadata(selection, &mut body);
    Cluster { body, served: Vec::new(), knowledge: Knowledge::Open }
}

pub fn resolve_by_dns(selection: &Selection, cluster: &mut Value, upstream: &Upstream) {
    cluster["dns_lookup_family"] = if upstream.races_addresses(selection) { "ALL" } else { "V4_ONLY" }.into();
    cluster["dns_refresh_rate"] = selection.mesh.config.dns_refresh_rate().into();
    cluster["dns_jitter"] = "0.100s".into();
    cluster["respect_dns_ttl"] = true.into();
    cluster["typed_dns_resolver_config"] = dns_resolver(json!({"udp_max_queries": 100}));
}

fn dns_resolver(fields: Value) -> Value {
    let config = any("envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig", fields);
    object([("name", "envoy.network.dns_resolver.cares".into()), ("typed_config", config)])
}

/// A ServiceEntry with no resolution keeps the address that was dialled, but can change the port.
pub fn override_port(cluster: &mut Value, service: &Service, port: u16) {
    if service.resolution == Resolution::None
        && let Some(target) = service.dialling.stated_targets.get(&port)
    {
        cluster["original_dst_lb_config"] = json!({"upstream_port_override": target});
    }
}

/// Envoy demands that it and the filter that fills `cache` agree on all the cache's fields.
pub fn forward_proxy(name: &str, cache: Value) -> Value {
    let message = "envoy.extensions.clusters.dynamic_forward_proxy.v3.ClusterConfig";
    let config = any(message, object([("dns_cache_config", cache)]));
    let kind = object([("name", "envoy.clusters.dynamic_forward_proxy".into()), ("typed_config", config)]);
    let mut body = object([("name", name.into()), ("cluster_type", kind), ("lb_policy", "CLUSTER_PROVIDED".into())]);
    name_statistics(&mut body, name);
    body
}

pub fn socket_address(address: &str, port: u16) -> Value {
    json!({"socket_address": {"address": address, "port_value": port}})
}

pub fn load_assignment(cluster: &str, addresses: impl IntoIterator<Item = Value>) -> Value {
    let endpoints: Vec<_> = addresses.into_iter().map(|address| json!({"endpoint": {"address": address}})).collect();
    json!({"cluster_name": cluster, "endpoints": [{"lb_endpoints": endpoints}]})
}
