//! A cluster's timeout, limits and keepalive, and when it ejects an endpoint (CL7).

use chainproof_resources::{ConnectionPool, Duration, OutlierDetection, PortPolicy, RetryBudget, TcpKeepalive};
use chainproof_xds::proto::{compact, object};
use serde_json::{Value, json};

use super::fields::{duration, percent, positive};
use crate::select::Selection;

pub fn limit_connections(selection: &Selection, cluster: &mut Value, policy: &PortPolicy) {
    let unset = ConnectionPool::default();
    let pool = policy.connection_pool.unwrap_or(&unset);
    let mesh = &selection.mesh.config;
    cluster["connect_timeout"] =
        pool.tcp.connect_timeout.as_ref().map_or(mesh.connect_timeout(), Duration::as_str).into();
    cluster["circuit_breakers"] = circuit_breakers(selection, pool, policy.retry_budget);
    let keepalives: Vec<_> = pool.tcp.tcp_keepalive.iter().chain(&mesh.tcp_keepalive).collect();
    if !keepalives.is_empty() {
        cluster["upstream_connection_options"] = object([("tcp_keepalive", tcp_keepalive(&keepalives))]);
    }
}

pub fn circuit_breakers(selection: &Selection, pool: &ConnectionPool, budget: Option<&RetryBudget>) -> Value {
    object([("thresholds", vec![thresholds(selection, pool, budget)].into())])
}

/// Istio lifts each of Envoy's limits unless a DestinationRule sets it. Higress has a limit of its own (H54).
fn thresholds(selection: &Selection, pool: &ConnectionPool, budget: Option<&RetryBudget>) -> Value {
    let or = |limit: u32, default: u32| if limit > 0 { limit } else { default }.into();
    let limit = |limit| or(limit, selection.mesh.config.concurrency_limit.unwrap_or(u32::MAX));
    compact(object([
        ("max_connections", limit(pool.tcp.max_connections)),
        ("max_pending_requests", limit(pool.http.http1_max_pending_requests)),
        ("max_requests", limit(pool.http.http2_max_requests)),
        ("max_retries", or(pool.http.max_retries, u32::MAX)),
        ("retry_budget", budget.map(|budget| retry_budget(selection, budget)).into()),
        ("track_remaining", selection.dialect().clusters.tracks_remaining.into()),
    ]))
}

fn retry_budget(selection: &Selection, budget: &RetryBudget) -> Value {
    let concurrency = if budget.min_retry_concurrency > 0 { budget.min_retry_concurrency } else { 3 };
    compact(json!({
        "budget_percent": percent(budget.percent.unwrap_or(selection.dialect().clusters.retry_budget_percent)),
        "budget_interval": duration(&budget.budget_interval),
        "min_retry_concurrency": concurrency,
    }))
}

/// For each field, the first that sets it decides.
fn tcp_keepalive(settings: &[&TcpKeepalive]) -> Value {
    let seconds = |time: &Option<Duration>| time.as_ref()?.whole_seconds().parse::<u32>().ok();
    compact(json!({
        "keepalive_probes": settings.iter().map(|keepalive| keepalive.probes).find(|&probes| probes > 0),
        "keepalive_time": settings.iter().find_map(|keepalive| seconds(&keepalive.time)),
        "keepalive_interval": settings.iter().find_map(|keepalive| seconds(&keepalive.interval)),
    }))
}

/// Envoy's ejection by success rate, which is on by default, is turned off.
pub fn outlier_detection(settings: &OutlierDetection) -> Value {
    let enforcing = |count: Option<u32>| count.map(|count| if count > 0 { 100 } else { 0 });
    let is_split = settings.split_external_local_origin_errors;
    let local_failures = Some(settings.consecutive_local_origin_failures).filter(|&count| is_split && count > 0);
    compact(json!({
        "consecutive_5xx": settings.consecutive_5xx_errors,
        "enforcing_consecutive_5xx": enforcing(settings.consecutive_5xx_errors),
        "consecutive_gateway_failure": settings.consecutive_gateway_errors,
        "enforcing_consecutive_gateway_failure": enforcing(settings.consecutive_gateway_errors),
        "interval": duration(&settings.interval),
        "base_ejection_time": duration(&settings.base_ejection_time),
        "max_ejection_percent": positive(settings.max_ejection_percent),
        "enforcing_success_rate": 0,
        "split_external_local_origin_errors": is_split,
        "consecutive_local_origin_failure": local_failures,
        "enforcing_consecutive_local_origin_failure": enforcing(local_failures),
        "enforcing_local_origin_success_rate": is_split.then_some(0),
    }))
}
