//! WasmPlugin and TrafficExtension, as one kind of thing (V12 to V15, O6, W1, W2).

use std::sync::Arc;

use chainproof_source::Mismatch;
use serde::Deserialize;
use serde_json::Value;

use super::attachment::Targeting;
use crate::admission::Admission;
use crate::dialect::{Dialect, Phase};
use crate::names::{Layer, TRANSLATED_SUFFIX};
use crate::{Attachment, Kind, Meta};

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
    pub code: Code,
}

pub enum Code {
    Wasm(Box<Wasm>),
    Lua(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Wasm {
    pub url: String,
    pub sha256: String,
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

/// The side of a connection that a chain is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Mode {
    Client,
    Server,
    #[default]
    #[serde(alias = "UNDEFINED")]
    ClientAndServer,
}

impl Mode {
    pub fn covers(self, side: Self) -> bool {
        self == Self::ClientAndServer || self == side
    }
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

impl Plugin {
    /// `None` for one that is refused.
    pub fn admit(meta: &Arc<Meta>, admission: &mut Admission) -> Option<Self> {
        if admission.refusal.is_some() {
            return None;
        }
        let read = || Ok((read_code(meta)?, meta.read_spec::<Placement>()?, meta.read_spec::<Targeting>()?));
        let (code, placement, targeting) =
            read().inspect_err(|misfit| admission.refuse_mismatch("V12", misfit)).ok()?;
        if let Some(selector) = &targeting.selector {
            admission.check_selector("/spec/selector", &selector.match_labels);
        }
        let is_network = matches!(&code, Code::Wasm(wasm) if wasm.r#type == PluginType::Network);
        let (sort_name, filter_name) = names(meta, admission.dialect);
        Some(Self {
            meta: meta.clone(),
            sort_name,
            filter_name,
            attachment: targeting.into(),
            phase: placement.phase,
            priority: placement.priority,
            layer: if is_network { Layer::Network } else { Layer::Http },
            traffic: placement.r#match,
            code,
        })
    }

    /// O4: an unset priority is the lowest there is.
    pub fn rank(&self) -> i32 {
        self.priority.unwrap_or(i32::MIN)
    }

    /// S10.
    pub fn covers(&self, side: Mode, port: u16) -> bool {
        let has_port = |ports: &[PortSelector]| ports.is_empty() || ports.iter().any(|p| p.number == i64::from(port));
        self.traffic.is_empty() || self.traffic.iter().any(|entry| entry.mode.covers(side) && has_port(&entry.ports))
    }
}

/// The name to sort by, and the filter's.
pub fn names(meta: &Meta, dialect: &Dialect) -> (String, String) {
    let (kind, suffix) = match meta.kind {
        Kind::TrafficExtension => ("trafficextension", ""),
        _ if dialect.traffic_extensions => ("trafficextension", TRANSLATED_SUFFIX),
        _ => ("wasmplugin", ""),
    };
    (format!("{}{suffix}", meta.name), format!("extensions.istio.io/{kind}/{}.{}{suffix}", meta.namespace, meta.name))
}

fn read_code(meta: &Meta) -> Result<Code, Mismatch> {
    if meta.kind != Kind::TrafficExtension {
        return meta.read_spec().map(Code::Wasm);
    }
    let Extension { wasm, lua } = meta.read_spec()?;
    Ok(wasm.map_or_else(|| Code::Lua(lua.unwrap_or_default().inline_code), |wasm| Code::Wasm(wasm.into())))
}

impl Wasm {
    /// W4: no scheme means `oci://`.
    pub fn full_url(&self) -> String {
        if self.url.contains("://") { self.url.clone() } else { format!("oci://{}", self.url) }
    }

    pub fn inline_env(&self) -> impl Iterator<Item = &EnvVar> {
        self.vm_config.env.iter().filter(|variable| variable.value_from == ValueFrom::Inline)
    }
}
