//! The mesh ConfigMap.

use std::sync::Arc;

use chainproof_source::error::{Error, Kind as ErrorKind, Result};
use chainproof_source::{Location, SourceFile};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Kind, Manifest, higress};
use crate::dialect::Dialect;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MeshConfig {
    pub root_namespace: Option<String>,
    pub default_providers: DefaultProviders,
    extension_providers: Vec<Value>,
    default_config: Value,
    outbound_traffic_policy: Value,
    enable_auto_mtls: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DefaultProviders {
    pub metrics: Vec<String>,
}

impl MeshConfig {
    /// The input's, or else the chart's.
    pub(super) fn find(manifests: &[Arc<Manifest>], dialect: &Dialect) -> Result<Self> {
        let is_mesh = |name: &str| name == "istio" || name.starts_with("istio-") || name == higress::CONFIG_MAP;
        let candidates = manifests.iter().filter(|m| is_mesh(&m.name) && has_key(m, "mesh"));
        match candidates.max_by_key(|manifest| (manifest.name == higress::CONFIG_MAP) == dialect.ingress_controller) {
            Some(manifest) => read_key(manifest, "mesh"),
            None if dialect.ingress_controller => Ok(Self::default()),
            None => Ok(Self {
                default_providers: DefaultProviders { metrics: vec!["prometheus".into()] },
                ..Self::default()
            }),
        }
    }

    pub fn provider(&self, name: &str) -> Option<&Value> {
        self.extension_providers.iter().find(|provider| provider["name"] == name)
    }

    pub fn is_prometheus(&self, name: &str) -> bool {
        self.provider(name).map_or(name == "prometheus", |provider| provider.get("prometheus").is_some())
    }

    pub fn expects_proxy_protocol(&self) -> bool {
        self.default_config["gatewayTopology"].get("proxyProtocol").is_some()
    }

    pub fn is_registry_only(&self) -> bool {
        self.outbound_traffic_policy["mode"] == "REGISTRY_ONLY"
    }

    pub fn has_auto_mtls(&self) -> bool {
        self.enable_auto_mtls.unwrap_or(true)
    }
}

pub(super) fn higress_settings(manifests: &[Arc<Manifest>]) -> Result<higress::Settings> {
    let found = manifests.iter().rfind(|manifest| manifest.name == higress::CONFIG_MAP && has_key(manifest, "higress"));
    found.map_or_else(|| Ok(Default::default()), |manifest| read_key(manifest, "higress"))
}

fn has_key(manifest: &Manifest, key: &str) -> bool {
    manifest.kind == Kind::ConfigMap && manifest.document.value()["data"].get(key).is_some()
}

/// Reads the YAML that a ConfigMap holds as text.
fn read_key<T: DeserializeOwned + Default>(manifest: &Manifest, key: &str) -> Result<T> {
    let pointer = format!("/data/{key}");
    let text: String = manifest.document.read(&pointer)?;
    let read = || -> Result<T> {
        let Some(mut document) = chainproof_source::parse(&SourceFile::new(key, text))?.pop() else {
            return Ok(T::default());
        };
        document.prune_nulls();
        Ok(document.read("")?)
    };
    read().map_err(|error| {
        let ErrorKind::Input { at, cause } = error.kind() else { return error };
        let start = manifest.document.locate(&pointer);
        let is_block = start.line_text().is_some_and(|line| line.contains(": |"));
        let line = start.line + if is_block { at.line } else { 0 };
        Error::invalid(Location::new(&start.file, line), format!("in the ConfigMap's `{key}`: {cause}"))
    })
}
