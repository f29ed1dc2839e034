//! WasmPlugin and TrafficExtension, as one kind of thing (V12 to V15, O6, W1, W2).

use std::sync::Arc;

use chainproof_source::Mismatch;
use serde::Deserialize;
use serde_json::Value;

use super::attachment::Targeting;

use crate::dialect::{Dialect, Phase};
use crate::names::{Layer, TRANSLATED_SUFFIX};
use crate::{Attachment, Kind, Meta, Mode};

pub struct Plugin {
    pub meta: Arc<Meta>,
    /// The name that the control plane sorts by, which has a suffix where WasmPlugins are translated.
    pub sort_name: String,
    pub filter_name: String,
    pub attachment: Attachment,
    pub phase: Phase,
    pub priority: Option<i32>,
    pub layer: Layer,
    pub traffic: Vec<TrafficSelector>,
    pub code: PluginCode,
}

pub enum PluginCode {
    Wasm(Box<Wasm>),
    Lua(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Wasm {
    pub url: String,
    pub sha256: String,
    pub image_pull_policy: String,
    pub image_pull_secret: String,
    pub plugin_name: Option<String>,
    pub plugin_config: Option<serde_json::Map<String, Value>>,
    pub fail_strategy: FailStrategy,
    pub vm_config: VmConfig,
    r#type: PluginType,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum FailStrategy {
    #[default]
    #[serde(rename = "FAIL_CLOSE")]
    Close,
    #[serde(rename = "FAIL_OPEN")]
    Open,
    #[serde(rename = "FAIL_RELOAD")]
    Reload,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum PluginType {
    #[default]
    #[serde(alias = "UNSPECIFIED_PLUGIN_TYPE")]
    Http,
    Network,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct VmConfig {
    pub env: Vec<EnvVar>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvVar {
    pub name: String,
    pub value: String,
    pub value_from: ValueFrom,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ValueFrom {
    #[default]
    Inline,
    Host,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TrafficSelector {
    pub mode: Mode,
    pub ports: Vec<PortSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PortSelector {
    pub number: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Placement {
    phase: Phase,
    priority: Option<i32>,
    r#match: Vec<TrafficSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extension {
    wasm: Option<Wasm>,
    lua: Option<Lua>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lua {
    inline_code: String,
}

/// A plugin's spec, before admission has looked at its selector.
pub struct WrittenPlugin {
    code: PluginCode,
    placement: Placement,
    pub targeting: Targeting,
}

impl WrittenPlugin {
    pub fn read(meta: &Meta) -> Result<Self, Mismatch> {
        Ok(Self { code: read_code(meta)?, placement: meta.read_spec()?, targeting: meta.read_spec()? })
    }

    pub fn into_plugin(self, meta: &Arc<Meta>, dialect: &Dialect) -> Plugin {
        let is_network = matches!(&self.code, PluginCode::Wasm(wasm) if wasm.r#type == PluginType::Network);
        Plugin {
            meta: meta.clone(),
            sort_name: sort_name(meta, dialect),
            filter_name: Plugin::filter_name_of(meta, dialect),
            attachment: self.targeting.into(),
            phase: self.placement.phase,
            priority: self.placement.priority,
            layer: if is_network { Layer::Network } else { Layer::Http },
            traffic: self.placement.r#match,
            code: self.code,
        }
    }
}

impl Plugin {
    /// The name that a plugin's filter has in a chain (W1, W2).
    pub fn filter_name_of(meta: &Meta, dialect: &Dialect) -> String {
        let is_extension = meta.kind == Kind::TrafficExtension || dialect.traffic_extensions;
        let kind = if is_extension { "trafficextension" } else { "wasmplugin" };
        format!("extensions.istio.io/{kind}/{}.{}", meta.namespace, sort_name(meta, dialect))
    }

    /// Its priority. An unset one is the lowest there is (O4).
    pub fn rank(&self) -> i32 {
        self.priority.unwrap_or(i32::MIN)
    }

    /// Whether its match admits this side and port (S10).
    pub fn covers(&self, side: Mode, port: u16) -> bool {
        let has_port =
            |ports: &[PortSelector]| ports.is_empty() || ports.iter().any(|listed| listed.number == i64::from(port));
        self.traffic.is_empty() || self.traffic.iter().any(|entry| entry.mode.covers(side) && has_port(&entry.ports))
    }
}

fn sort_name(meta: &Meta, dialect: &Dialect) -> String {
    let is_translated = dialect.traffic_extensions && meta.kind != Kind::TrafficExtension;
    if is_translated { format!("{}{TRANSLATED_SUFFIX}", meta.name) } else { meta.name.clone() }
}

fn read_code(meta: &Meta) -> Result<PluginCode, Mismatch> {
    if meta.kind != Kind::TrafficExtension {
        return meta.read_spec().map(PluginCode::Wasm);
    }
    let Extension { wasm, lua } = meta.read_spec()?;
    Ok(match wasm {
        Some(wasm) => PluginCode::Wasm(wasm.into()),
        None => PluginCode::Lua(lua.unwrap_or_default().inline_code),
    })
}

impl Wasm {
    /// A URL with no scheme means `oci://` (W4).
    pub fn full_url(&self) -> String {
        if self.url.contains("://") { self.url.clone() } else { format!("oci://{}", self.url) }
    }

    pub fn inline_env(&self) -> impl Iterator<Item = &EnvVar> {
        self.vm_config.env.iter().filter(|variable| variable.value_from == ValueFrom::Inline)
    }

    /// The variables that the module takes from the proxy's own environment.
    pub fn host_env(&self) -> impl Iterator<Item = &EnvVar> {
        self.vm_config.env.iter().filter(|variable| variable.value_from == ValueFrom::Host)
    }
}
