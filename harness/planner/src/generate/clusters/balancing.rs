//! How a cluster picks an endpoint: the algorithm, by locality or not, and when it panics (CL10).

use chainproof_mesh::Role;
use chainproof_resources::dialect::Switch;
use chainproof_resources::{
    Balancing, ConsistentHash, LoadBalancer, LocalityBalancing, Protocol, Service, ZoneBalancing,
};
use chainproof_xds::proto::{compact, take};
use serde_json::{Value, json};

use super::discovery::Discovery;
use super::fields::{duration, percent};
use super::upstream::Upstream;
use crate::select::Selection;

pub fn balance(selection: &Selection, cluster: &mut Value, upstream: &Upstream) {
    let mut common = by_locality(selection, upstream);
    if let Some(threshold) = panic_threshold(selection, upstream) {
        common["healthy_panic_threshold"] = percent(threshold.into());
    }
    cluster["common_lb_config"] = common;

    if cluster["type"] == Discovery::OriginalDestination.name() {
        return;
    }
    if upstream.target.port.protocol == Protocol::Redis && selection.is_on(Switch::RedisFilter) {
        cluster["lb_policy"] = "MAGLEV".into();
        return;
    }
    let unset = LoadBalancer::default();
    let balancer = upstream.policy.load_balancer.unwrap_or(&unset);
    match (&balancer.consistent_hash, balancer.simple) {
        (Some(hash), _) => by_hash(cluster, hash, balancer),
        (None, Balancing::LeastRequest) => {
            cluster["lb_policy"] = "LEAST_REQUEST".into();
            warm_up(cluster, "least_request_lb_config", balancer);
        }
        // Round robin is Envoy's default, which protobuf does not write.
        (None, Balancing::RoundRobin) => warm_up(cluster, "round_robin_lb_config", balancer),
        (None, Balancing::Random) => cluster["lb_policy"] = "RANDOM".into(),
        (None, Balancing::Passthrough) => {
            cluster["type"] = Discovery::OriginalDestination.name().into();
            cluster["lb_policy"] = "CLUSTER_PROVIDED".into();
            take(cluster, "load_assignment");
            take(cluster, "eds_cluster_config");
        }
    }
}

/// A service with persistent sessions keeps a client on its endpoint while that drains.
pub fn keep_sessions(cluster: &mut Value, service: &Service) {
    let is_set = |label| service.labels.get(label).is_some_and(|value| !value.is_empty());
    let is_persistent = ["istio.io/persistent-session", "istio.io/persistent-session-header"].into_iter().any(is_set);
    if is_persistent && let Some(common) = cluster.get_mut("common_lb_config") {
        common["override_host_status"] = json!({"statuses": ["HEALTHY", "DRAINING", "UNKNOWN", "DEGRADED"]});
    }
}

fn by_hash(cluster: &mut Value, hash: &ConsistentHash, balancer: &LoadBalancer) {
    let (policy, config, field, size) = match (&hash.maglev, &hash.ring_hash) {
        (Some(maglev), _) => ("MAGLEV", "maglev_lb_config", "table_size", maglev.table_size),
        (None, Some(ring)) => ("RING_HASH", "ring_hash_lb_config", "minimum_ring_size", ring.minimum_ring_size),
        (None, None) => {
            let size = if hash.minimum_ring_size > 0 { hash.minimum_ring_size } else { 1024 };
            ("RING_HASH", "ring_hash_lb_config", "minimum_ring_size", size)
        }
    };
    cluster["lb_policy"] = policy.into();
    if size > 0 {
        cluster[config] = json!({field: size});
    } else {
        // Istio sets up its default algorithm first, and nothing then takes that config's place.
        warm_up(cluster, "least_request_lb_config", balancer);
    }
}

fn warm_up(cluster: &mut Value, config: &str, balancer: &LoadBalancer) {
    let slow_start = match (&balancer.warmup, &balancer.warmup_duration_secs) {
        (Some(warmup), _) => {
            let aggression = Some(warmup.aggression.unwrap_or(1.0)).filter(|&aggression| aggression != 0.0);
            compact(json!({
                "slow_start_window": duration(&warmup.duration),
                "aggression": compact(json!({"default_value": aggression, "runtime_key": "("})),
                "min_weight_percent": percent(warmup.minimum_percent.unwrap_or(10.0)),
            }))
        }
        (None, Some(window)) => json!({"slow_start_window": window.as_str()}),
        (None, None) => return,
    };
    cluster[config] = json!({"slow_start_config": slow_start});
}

/// Envoy must not panic where it is told of unready endpoints, or it would send traffic to them.
fn panic_threshold(selection: &Selection, upstream: &Upstream) -> Option<u32> {
    match upstream.policy.outlier_detection {
        _ if upstream.target.service.dialling.prefers_near_endpoints() => Some(0),
        Some(detection) => Some(detection.min_health_percent),
        None => selection.dialect().clusters.sends_unready_endpoints.then_some(0),
    }
}

/// The rule's settings decide, else the service's traffic distribution, else the mesh's settings.
fn by_locality(selection: &Selection, upstream: &Upstream) -> Value {
    let weighted = |is_weighted| if is_weighted { json!({"locality_weighted_lb_config": {}}) } else { json!({}) };
    let by_settings = |settings: &LocalityBalancing| {
        let has_failover = !settings.failover.is_empty() || !settings.failover_priority.is_empty();
        // Without outlier detection nothing is ever unhealthy, so there is nothing to fail over from.
        let fails_over = has_failover && upstream.policy.outlier_detection.is_some();
        weighted(settings.enabled != Some(false) && (fails_over || !settings.distribute.is_empty()))
    };
    let balancer = upstream.policy.load_balancer;
    let mesh = &selection.mesh.config;
    if let Some(zones) = balancer.and_then(|balancer| balancer.zone_aware_lb_setting.as_ref()) {
        by_zone(selection, zones)
    } else if let Some(settings) = balancer.and_then(|balancer| balancer.locality_lb_setting.as_ref()) {
        by_settings(settings)
    } else if upstream.target.service.dialling.prefers_near_endpoints() {
        weighted(true)
    } else if let Some(zones) = &mesh.zone_aware_lb_setting
        && selection.dialect().clusters.mesh_wide_policies
    {
        by_zone(selection, zones)
    } else {
        mesh.locality_lb_setting.as_ref().map_or_else(|| weighted(false), by_settings)
    }
}

fn by_zone(selection: &Selection, zones: &ZoneBalancing) -> Value {
    if selection.proxy.role == Role::Waypoint {
        return json!({});
    }
    let routing = (zones.enabled == Some(false)).then(|| percent(0.0));
    json!({"zone_aware_lb_config": compact(json!({"routing_enabled": routing, "min_cluster_size": zones.min_cluster_size}))})
}
