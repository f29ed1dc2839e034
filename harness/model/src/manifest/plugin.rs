//! WasmPlugin and TrafficExtension, as one kind of thing (V12 to V15, O6, W1, W2).

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::admission::Admission;
use super::attachment::Targeting;
use super::{Attachment, Kind, Meta};
use crate::dialect::{Dialect, Phase};
use crate::names::{Layer, TRANSLATED_SUFFIX};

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
    image_pull_secret: Option<String>,
    #[serde(rename = "imagePullPolicy")]
    _image_pull_policy: Option<PullPolicy>,
    #[serde(rename = "verificationKey")]
    _verification_key: String,
}

#[derive(Deserialize)]
enum PullPolicy {
    #[serde(rename = "UNSPECIFIED_POLICY")]
    Unspecified,
    IfNotPresent,
    Always,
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

const SHARED_FIELDS: [&str; 6] = ["selector", "targetRef", "targetRefs", "phase", "priority", "match"];
const HIGRESS_FIELDS: [&str; 5] = ["phase", "priority", "defaultConfig", "defaultConfigDisable", "matchRules"];

impl Plugin {
    /// `None` when the spec cannot be read at all.
    pub(super) fn admit(meta: &Arc<Meta>, admission: &mut Admission) -> Option<Self> {
        let code = match meta.kind {
            Kind::TrafficExtension => read_extension(admission)?,
            Kind::HigressPlugin => Code::Wasm(admission.read_spec("V13", &HIGRESS_FIELDS)?),
            _ => Code::Wasm(admission.read_spec("V13", &SHARED_FIELDS)?),
        };
        let document = meta.document();
        let read = document.read("/spec").and_then(|placement| Ok((placement, document.read("/spec")?)));
        let (placement, targeting): (Placement, Targeting) =
            read.inspect_err(|m| admission.refuse_mismatch("V12", m)).ok()?;
        let unset = if meta.kind == Kind::TrafficExtension { "UNSPECIFIED" } else { Phase::Unspecified.name() };
        if placement.phase == Phase::Unspecified
            && meta.manifest.spec().get("phase").is_some_and(|phase| phase != unset)
        {
            admission.refuse(
                "V15",
                "/spec/phase",
                "that phase is not in its schema",
                format!("write {unset}, or leave it out"),
            );
        }
        if meta.kind != Kind::HigressPlugin {
            check_targeting(&targeting, &placement, admission);
            if let Code::Wasm(wasm) = &code {
                check_wasm(wasm, if meta.kind == Kind::TrafficExtension { "/spec/wasm" } else { "/spec" }, admission);
            }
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
pub(super) fn names(meta: &Meta, dialect: &Dialect) -> (String, String) {
    let (kind, suffix) = match meta.kind {
        Kind::TrafficExtension => ("trafficextension", ""),
        _ if dialect.traffic_extensions => ("trafficextension", TRANSLATED_SUFFIX),
        _ => ("wasmplugin", ""),
    };
    (format!("{}{suffix}", meta.name), format!("extensions.istio.io/{kind}/{}.{}{suffix}", meta.namespace, meta.name))
}

fn read_extension(admission: &mut Admission) -> Option<Code> {
    match admission.read_spec("V15", &SHARED_FIELDS)? {
        Extension { wasm: Some(wasm), lua: None } => return Some(Code::Wasm(wasm.into())),
        Extension { wasm: None, lua: Some(lua) } if (1..=65536).contains(&lua.inline_code.len()) => {
            return Some(Code::Lua(lua.inline_code));
        }
        Extension { wasm: None, lua: Some(_) } => {
            admission.refuse("V15", "/spec/lua", "`inlineCode` is empty or over 65536 bytes", "give a shorter script");
        }
        _ => admission.refuse("V15", "/spec", "it needs exactly one of `wasm` and `lua`", "keep one"),
    }
    None
}

fn check_targeting(targeting: &Targeting, placement: &Placement, admission: &mut Admission) {
    let ways = [targeting.selector.is_some(), targeting.target_ref.is_some(), !targeting.target_refs.is_empty()];
    if ways.iter().filter(|&&used| used).count() > 1 {
        let pointer = if targeting.target_refs.is_empty() { "/spec/targetRef" } else { "/spec/targetRefs" };
        admission.refuse(
            "V12",
            pointer,
            "it has more than one of `selector`, `targetRef` and `targetRefs`",
            "keep one",
        );
    }
    if let Some(selector) = &targeting.selector {
        admission.check_selector("/spec/selector", &selector.match_labels);
    }
    admission.check_targets("V12", "/spec/targetRef", targeting.target_ref.as_slice());
    admission.check_targets("V12", "/spec/targetRefs", &targeting.target_refs);
    if placement.r#match.iter().flat_map(|entry| &entry.ports).any(|port| !(1..=65535).contains(&port.number)) {
        admission.refuse("V13", "/spec/match", "a port is outside 1 to 65535", "give each port a `number`");
    }
}

fn check_wasm(wasm: &Wasm, pointer: &str, admission: &mut Admission) {
    let mut require = |holds: bool, rule, field: &str, demand: &str| {
        if !holds {
            admission.refuse(
                rule,
                &format!("{pointer}/{field}"),
                format!("`{field}` must {demand}"),
                "correct the value",
            );
        }
    };
    let url = url::Url::parse(&wasm.full_url());
    let is_usable =
        !wasm.url.is_empty() && url.is_ok_and(|url| ["file", "http", "https", "oci"].contains(&url.scheme()));
    let is_garbled = wasm.url.starts_with(['#', '%']) || wasm.url.contains(char::is_whitespace);
    require(is_usable && !is_garbled, "V13", "url", "be a file, http, https or oci URL");
    let is_hex = wasm.sha256.len() == 64 && wasm.sha256.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    require(wasm.sha256.is_empty() || is_hex, "V13", "sha256", "be 64 lower-case hex digits");
    let fits = |text: &Option<String>, most| text.as_ref().is_none_or(|text| (1..=most).contains(&text.len()));
    require(fits(&wasm.image_pull_secret, 253), "V13", "imagePullSecret", "have 1 to 253 bytes");
    require(fits(&wasm.plugin_name, 256), "V13", "pluginName", "have 1 to 256 bytes");
    let env = &wasm.vm_config.env;
    let mut names = HashSet::new();
    require(env.len() <= 256, "V14", "vmConfig", "have at most 256 variables");
    let is_named = env.iter().all(|variable| (1..=256).contains(&variable.name.len()) && names.insert(&variable.name));
    require(is_named, "V14", "vmConfig", "give each variable its own name, of 1 to 256 bytes");
    let is_inline = env.iter().all(|variable| variable.value.is_empty() || variable.value_from == ValueFrom::Inline);
    require(is_inline, "V14", "vmConfig", "set a `value` only where `valueFrom` is INLINE");
    let is_short = env.iter().all(|variable| variable.value.chars().count() <= 2048);
    require(is_short, "V14", "vmConfig", "have values of at most 2048 characters");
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
