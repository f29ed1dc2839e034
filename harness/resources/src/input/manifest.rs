//! One object of the input, of a kind that is planned.

use chainproof_source::error::{Error, Result};
use chainproof_source::{Document, Text};
use chainproof_xds::proto::items;
use serde::Deserialize;
use serde_json::Value;

use super::{recognition, template};
use crate::labels::labels_in;
use crate::names::HIGRESS_CONFIG_MAP;
use crate::{Kind, Labels};

/// When a resource was created, as far as ordering goes. Older sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Created {
    /// By the Higress controller, with the zero time (O8).
    Generated,
    /// By the chart, before anything of the user's.
    Installed,
    /// At this Unix second.
    At(i64),
    /// When the input is applied: all in one second, and each later step in a later one.
    OnApply(u32),
}

/// An object as it is written, before a cluster has judged it.
#[derive(Clone)]
pub struct Manifest {
    pub kind: Kind,
    pub name: String,
    pub namespace: Option<String>,
    pub created: Created,
    pub labels: Labels,
    pub annotations: Labels,
    pub document: Document,
    /// Whether it comes with the control plane, and not from the input.
    pub installed: bool,
    /// How many times the input was changed before this was applied.
    pub step: u32,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Option<Text>,
    generate_name: Option<String>,
    namespace: Option<Text>,
    creation_timestamp: Option<Seconds>,
}

/// Since 1970.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Seconds(i64);

impl TryFrom<String> for Seconds {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        // The API server wants a time of day and an offset, which the parser would let pass.
        let time = written.split_once(['T', 't', ' ']).filter(|(_, time)| time.contains(['Z', 'z', '+', '-']));
        let seconds = time.and_then(|_| chainproof_xds::proto::parse_timestamp(&written));
        seconds.map(Self).ok_or_else(|| format!("`{written}` is not a time such as 2031-01-02T03:04:05Z"))
    }
}

impl Manifest {
    /// `None` for a kind that has no bearing on filter chains.
    pub fn read(document: Document, step: u32) -> Result<Option<Self>> {
        recognition::kind_of(&document)?.map(|kind| Self::read_as(kind, document, step)).transpose()
    }

    pub(super) fn read_as(kind: Kind, mut document: Document, step: u32) -> Result<Self> {
        template::refuse_unrendered(&document)?;
        document.prune(&["/metadata/managedFields"]);
        let metadata: Metadata = document.read("/metadata")?;
        let written_name = metadata.name.map(|name| boolean_name(&document).unwrap_or(name.0));
        let name = match written_name.or(metadata.generate_name) {
            Some(name) if !name.is_empty() => name,
            // `istioctl` reads an IstioOperator, and asks for no name.
            _ if kind == Kind::IstioOperator => "installed-state".to_owned(),
            _ => {
                let cause = format!("this {} has no metadata.name", kind.name());
                return Err(Error::invalid(document.locate("/metadata"), cause));
            }
        };
        Ok(Self {
            kind,
            name,
            namespace: metadata.namespace.map(|namespace| namespace.0).filter(|namespace| !namespace.is_empty()),
            created: metadata.creation_timestamp.map_or(Created::OnApply(step), |time| Created::At(time.0)),
            labels: labels_in(&document.value()["metadata"]["labels"]),
            annotations: labels_in(&document.value()["metadata"]["annotations"]),
            document,
            installed: false,
            step,
        })
    }

    /// Whether it is a ConfigMap with this entry.
    pub fn has_data(&self, key: &str) -> bool {
        self.kind == Kind::ConfigMap && self.document.value()["data"].get(key).is_some()
    }

    pub fn is_istiod(&self) -> bool {
        self.kind == Kind::Deployment && self.labels.get("app").is_some_and(|app| app == "istiod")
    }

    pub fn is_higress_controller(&self) -> bool {
        let containers = || items(&self.spec()["template"]["spec"]["containers"]).iter();
        // The container of the chart's plugin server has the same name, and no arguments.
        let is_it = |container: &Value| container["name"] == "higress-core" && container.get("args").is_some();
        self.kind == Kind::Deployment && containers().any(is_it)
    }

    /// Whether it is a workload whose flags and variables bear on every proxy.
    pub fn is_control_plane(&self) -> bool {
        self.is_istiod() || self.is_higress_controller()
    }

    /// Whether Higress's controller makes resources of it, in which it fills in `${secret.…}` (H56).
    pub fn may_name_secrets(&self) -> bool {
        match self.kind {
            Kind::HigressPlugin | Kind::Ingress | Kind::McpBridge | Kind::Http2Rpc => true,
            Kind::ConfigMap => self.name == HIGRESS_CONFIG_MAP,
            kind => kind == Kind::HigressValues || kind.is_gateway_api(),
        }
    }

    pub fn holds_injector_settings(&self) -> bool {
        self.name.starts_with("istio-sidecar-injector") && self.has_data("config")
    }

    /// The class that an Ingress asks for. The old annotation goes before the field.
    pub fn ingress_class(&self) -> Option<&str> {
        let annotated = self.annotations.get("kubernetes.io/ingress.class").map(String::as_str);
        annotated.or(self.spec()["ingressClassName"].as_str())
    }

    pub fn spec(&self) -> &Value {
        &self.document.value()["spec"]
    }
}

/// The spelling of a name such as `n`, which YAML reads as a boolean. That is a finding, but the user knows it by this.
fn boolean_name(document: &Document) -> Option<String> {
    document.value()["metadata"]["name"].as_bool()?;
    let at = document.locate("/metadata/name");
    let values = at.line_text()?.split("name:").skip(1);
    let mut words = values.filter_map(|rest| rest.trim_start().split(|c: char| !c.is_alphanumeric()).next());
    words.find(|word| ["y", "yes", "on", "n", "no", "off"].contains(&word.to_lowercase().as_str())).map(str::to_owned)
}
