//! How a cluster picks an endpoint.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Duration;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadBalancer {
    pub simple: Balancing,
    pub consistent_hash: Option<ConsistentHash>,
    pub locality_lb_setting: Option<LocalityBalancing>,
    pub zone_aware_lb_setting: Option<ZoneBalancing>,
    pub warmup: Option<Warmup>,
    pub warmup_duration_secs: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Balancing {
    #[default]
    #[serde(alias = "UNSPECIFIED", alias = "LEAST_CONN")]
    LeastRequest,
    Random,
    RoundRobin,
    /// To the address that the client dialled.
    Passthrough,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConsistentHash {
    // What is hashed. At most one is set.
    pub http_header_name: Option<String>,
    pub http_cookie: Option<HashCookie>,
    pub http_query_parameter_name: Option<String>,
    pub use_source_ip: Option<bool>,

    pub maglev: Option<Maglev>,
    pub ring_hash: Option<RingHash>,
    /// Counts only where neither algorithm is named.
    pub minimum_ring_size: u64,
}

/// With a `ttl`, Envoy sets it on a reply to a request that lacks it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HashCookie {
    pub name: String,
    pub path: String,
    pub ttl: Option<Duration>,
    pub attributes: Vec<CookieAttribute>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct CookieAttribute {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Maglev {
    pub table_size: u64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RingHash {
    pub minimum_ring_size: u64,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Warmup {
    pub duration: Option<Duration>,
    pub minimum_percent: Option<f64>,
    pub aggression: Option<f64>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LocalityBalancing {
    pub enabled: Option<bool>,
    pub distribute: Vec<Distribution>,
    pub failover: Vec<Failover>,
    pub failover_priority: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Distribution {
    pub from: String,
    pub to: BTreeMap<String, u32>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Failover {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ZoneBalancing {
    pub enabled: Option<bool>,
    pub min_cluster_size: Option<u32>,
    pub failover: Vec<Failover>,
    pub failover_priority: Vec<String>,
}
