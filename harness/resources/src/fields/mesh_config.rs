//! The mesh's settings. One that has a field here counts as modelled.

use itertools::Itertools;
use serde::Deserialize;

use super::collectors::LogEncoding;
use super::providers::{BUILT_IN, Provider, last_of_each_name};
use super::proxy_config::ProxyConfig;
use crate::{
    DefaultTrafficPolicy, Duration, Http2Upgrade, LabelSelector, LocalityBalancing, MeshTls, OutboundMode, Retries,
    TcpKeepalive, ZoneBalancing,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MeshConfig {
    pub root_namespace: Option<String>,
    pub default_providers: DefaultProviders,
    #[serde(deserialize_with = "last_of_each_name")]
    pub extension_providers: Vec<Provider>,
    pub access_log_file: Option<String>,
    pub access_log_format: Option<String>,
    pub access_log_encoding: Option<LogEncoding>,
    pub enable_envoy_access_log_service: Option<bool>,
    pub disable_envoy_listener_log: Option<bool>,
    pub enable_tracing: Option<bool>,
    /// istiod's `PILOT_TRACE_SAMPLING`.
    #[serde(skip)]
    pub trace_sampling: Option<f64>,
    trust_domain: Option<String>,
    trust_domain_aliases: Vec<String>,
    ca_certificates: Vec<Authority>,
    pub protocol_detection_timeout: Option<Duration>,
    pub default_config: ProxyConfig,
    /// The same, for a pod's annotation to be laid over.
    #[serde(skip)]
    pub default_config_as_written: serde_json::Value,
    pub discovery_selectors: Vec<LabelSelector>,
    pub default_virtual_service_export_to: Vec<String>,
    pub default_http_retry_policy: Option<Retries>,
    pub default_service_export_to: Vec<String>,
    pub default_destination_rule_export_to: Vec<String>,
    pub path_normalization: PathNormalization,
    outbound_traffic_policy: MeshOutboundPolicy,
    enable_auto_mtls: Option<bool>,
    #[serde(rename = "meshMTLS")]
    pub mesh_mtls: MeshTls,
    pub tls_defaults: MeshTls,
    connect_timeout: Option<Duration>,
    hbone_idle_timeout: Option<Duration>,
    dns_refresh_rate: Option<Duration>,
    pub tcp_keepalive: Option<TcpKeepalive>,
    pub h2_upgrade_policy: Http2Upgrade,
    pub default_traffic_policy: DefaultTrafficPolicy,
    pub locality_lb_setting: Option<LocalityBalancing>,
    pub zone_aware_lb_setting: Option<ZoneBalancing>,
    inbound_traffic_policy: MeshInboundPolicy,
    pub inbound_cluster_stat_name: String,
    pub outbound_cluster_stat_name: String,
    config_sources: Vec<ConfigSource>,
    pub mse_ingress_global_config: Option<HigressSwitches>,
    /// Higress's `DEFAULT_UPSTREAM_CONCURRENCY_THRESHOLD`.
    #[serde(skip)]
    pub concurrency_limit: Option<u32>,
    /// Whether it is from the input, and not the defaults.
    #[serde(skip)]
    pub is_given: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DefaultProviders {
    pub metrics: Vec<String>,
    pub access_logging: Option<Vec<String>>,
    pub tracing: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigSource {
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HigressSwitches {
    pub enable_proxy_protocol: bool,
    pub enable_h3: bool,
}

/// One whose roots the proxies trust beside the mesh's own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Authority {
    trust_domains: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PathNormalization {
    pub normalization: Normalization,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Normalization {
    None,
    #[default]
    #[serde(alias = "DEFAULT")]
    Base,
    MergeSlashes,
    DecodeAndMergeSlashes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MeshOutboundPolicy {
    mode: Option<OutboundMode>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MeshInboundPolicy {
    mode: String,
}

impl MeshConfig {
    /// The provider that a Telemetry means by a name, in any case. Of several with one spelling, the last counts.
    pub fn provider(&self, name: &str) -> Option<&Provider> {
        let all = || BUILT_IN.iter().chain(&self.extension_providers);
        let first = all().find(|provider| provider.name.eq_ignore_ascii_case(name))?;
        all().rfind(|provider| provider.name == first.name)
    }

    pub fn trust_domain(&self) -> &str {
        self.trust_domain.as_deref().unwrap_or("cluster.local")
    }

    /// The mesh's own, then its aliases.
    pub fn trust_domains(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.trust_domain()).chain(self.trust_domain_aliases.iter().map(String::as_str))
    }

    /// Those whose clients get through a handshake: the mesh's, and then its other authorities'.
    pub fn accepted_trust_domains(&self) -> impl Iterator<Item = &str> {
        let foreign = self.ca_certificates.iter().flat_map(|authority| &authority.trust_domains).map(String::as_str);
        self.trust_domains().chain(foreign).filter(|domain| !domain.is_empty()).unique()
    }

    pub fn outbound_mode(&self) -> OutboundMode {
        self.outbound_traffic_policy.mode.unwrap_or(OutboundMode::AllowAny)
    }

    /// The `service` of each provider, as `host` or `namespace/host`.
    pub fn provider_services(&self) -> impl Iterator<Item = &str> {
        self.extension_providers.iter().filter_map(Provider::service)
    }

    pub fn hbone_idle_timeout(&self) -> &str {
        self.hbone_idle_timeout.as_ref().map_or("3600s", Duration::as_str)
    }

    pub fn connect_timeout(&self) -> &str {
        self.connect_timeout.as_ref().map_or("10s", Duration::as_str)
    }

    pub fn dns_refresh_rate(&self) -> &str {
        self.dns_refresh_rate.as_ref().map_or("60s", Duration::as_str)
    }

    /// Whether a sidecar reaches its own pod on loopback, and not at the address that was dialled.
    pub fn sends_inbound_to_localhost(&self) -> bool {
        self.inbound_traffic_policy.mode == "LOCALHOST"
    }

    /// Whether Istio's own kinds are read from the cluster.
    pub fn has_kubernetes_source(&self) -> bool {
        self.config_sources.is_empty() || self.config_sources.iter().any(|source| source.address.starts_with("k8s:"))
    }

    pub fn has_auto_mtls(&self) -> bool {
        self.enable_auto_mtls.unwrap_or(true)
    }
}
