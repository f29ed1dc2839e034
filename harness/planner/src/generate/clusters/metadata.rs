//! What a cluster says of itself for telemetry: its metadata, the name of its statistics, and its filter (CL11).

use chainproof_resources::dialect::Switch;
use chainproof_resources::names::METADATA_EXCHANGE;
use chainproof_resources::{ClientTls, DestinationRule, Service, ServicePort};
use chainproof_xds::proto::object;
use serde_json::{Value, json};

use super::upstream::Upstream;
use crate::generate::istio_filters;
use crate::select::Selection;

/// Istio's part of the cluster's metadata, which is made if it is not there.
pub fn istio_metadata(cluster: &mut Value) -> &mut Value {
    &mut cluster["metadata"]["filter_metadata"]["istio"]
}

pub fn name_services<'a>(cluster: &mut Value, services: impl IntoIterator<Item = &'a Service>) {
    let describe = |service: &Service| {
        let name = if service.is_kubernetes() { &service.name } else { &service.host };
        json!({"host": service.host, "name": name, "namespace": service.namespace})
    };
    istio_metadata(cluster)["services"] = services.into_iter().map(describe).collect();
}

pub fn name_rule(cluster: &mut Value, rule: &DestinationRule) {
    let path = format!("/apis/networking.istio.io/v1/namespaces/{}/destination-rule/{}", rule.namespace, rule.name);
    istio_metadata(cluster)["config"] = path.into();
}

/// Names the rule and the subset. The user's own TLS keeps `istio.alpn` from offering the mesh's protocols.
pub fn name_policy(cluster: &mut Value, upstream: &Upstream) {
    if let Some(rule) = upstream.target.rule {
        name_rule(cluster, rule);
    }
    if upstream.target.subset.is_some() {
        istio_metadata(cluster)["subset"] = upstream.subset_name().into();
    }
    if upstream.policy.tls.is_some_and(ClientTls::is_originated) {
        istio_metadata(cluster)["alpn_override"] = "false".into();
    }
}

pub fn exchange_metadata(selection: &Selection, cluster: &mut Value) {
    if selection.is_on(Switch::MetadataExchange) {
        let config = istio_filters::network_exchange();
        cluster["filters"] = vec![object([("name", METADATA_EXCHANGE.into()), ("typed_config", config)])].into();
    }
}

/// The semicolon tells Istio's proxy where the name ends in a statistic.
pub fn name_statistics(cluster: &mut Value, name: &str) {
    cluster["alt_stat_name"] = format!("{name};").into();
}

/// What the words of the mesh's `outboundClusterStatName` or `inboundClusterStatName` stand for.
pub struct StatWords<'a> {
    pub host: &'a str,
    /// `None` where the host is no service's.
    pub service: Option<&'a Service>,
    pub subset: &'a str,
    pub port: &'a ServicePort,
    /// 0 on the client's side.
    pub target_port: u16,
}

impl StatWords<'_> {
    /// An empty pattern leaves the cluster's own name in place.
    pub fn rename_statistics(&self, cluster: &mut Value, pattern: &str) {
        if let Some(name) = self.name(pattern) {
            name_statistics(cluster, &name);
        }
    }

    /// `None` for an empty pattern.
    pub fn name(&self, pattern: &str) -> Option<String> {
        self.name_without_target(&pattern.replace("%TARGET_PORT%", &self.target_port.to_string()))
    }

    /// The same for an inbound TCP proxy, whose name keeps the word for the target port as it is.
    pub fn name_without_target(&self, pattern: &str) -> Option<String> {
        if pattern.is_empty() {
            return None;
        }
        let kubernetes = self.service.filter(|service| service.is_kubernetes());
        let short_host = kubernetes.map(|service| format!("{}.{}", service.name, service.namespace));
        let name = pattern
            .replace("%SERVICE%", short_host.as_deref().unwrap_or(self.host))
            .replace("%SERVICE_NAME%", kubernetes.map_or(self.host, |service| &service.name))
            .replace("%SERVICE_FQDN%", self.host)
            .replace("%SUBSET_NAME%", self.subset)
            .replace("%SERVICE_PORT%", &self.port.number.to_string())
            .replace("%SERVICE_PORT_NAME%", &self.port.name);
        Some(name)
    }
}
