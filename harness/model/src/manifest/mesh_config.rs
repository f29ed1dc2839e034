//! The mesh's settings. One that has a field here counts as modelled.

use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;
use serde_json::Value;

use super::providers::Provider;
use super::{Manifest, ProxyConfig, Retries, higress};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MeshConfig {
    pub root_namespace: Option<String>,
    pub default_providers: DefaultProviders,
    pub(super) extension_providers: Vec<Provider>,
    trust_domain: Option<String>,
    trust_domain_aliases: Vec<String>,
    pub default_config: ProxyConfig,
    pub default_virtual_service_export_to: Vec<String>,
    pub default_http_retry_policy: Option<Retries>,
    outbound_traffic_policy: Value,
    enable_auto_mtls: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DefaultProviders {
    pub metrics: Vec<String>,
}

impl MeshConfig {
    pub fn provider(&self, name: &str) -> Option<&Provider> {
        self.extension_providers.iter().find(|provider| provider.name == name)
    }

    pub fn is_prometheus(&self, name: &str) -> bool {
        self.provider(name).map_or(name == "prometheus", |provider| provider.prometheus.is_some())
    }

    pub fn trust_domain(&self) -> &str {
        self.trust_domain.as_deref().unwrap_or("cluster.local")
    }

    /// The mesh's own, then its aliases.
    pub fn trust_domains(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.trust_domain()).chain(self.trust_domain_aliases.iter().map(String::as_str))
    }

    pub fn is_registry_only(&self) -> bool {
        self.outbound_traffic_policy["mode"] == "REGISTRY_ONLY"
    }

    pub fn has_auto_mtls(&self) -> bool {
        self.enable_auto_mtls.unwrap_or(true)
    }
}

pub(super) fn higress_settings(manifests: &[Arc<Manifest>]) -> Result<higress::Settings> {
    let found = manifests.iter().rfind(|manifest| manifest.name == higress::CONFIG_MAP && manifest.has_data("higress"));
    let settings = found.map(|manifest| manifest.document.embedded("/data/higress")).transpose()?.flatten();
    Ok(settings.map(|settings| settings.read("")).transpose()?.unwrap_or_default())
}
