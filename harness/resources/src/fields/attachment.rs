//! Which proxies a resource asks for: a label selector, or target references.

use serde::Deserialize;

use crate::Labels;

#[derive(Clone, Debug, Default)]
pub struct Attachment {
    pub selector: Labels,
    pub targets: Vec<TargetRef>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TargetRef {
    pub group: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Gateway,
    GatewayClass,
    Service,
    ServiceEntry,
}

impl TargetKind {
    pub fn named(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            ("gateway.networking.k8s.io", "Gateway") => Some(Self::Gateway),
            ("gateway.networking.k8s.io", "GatewayClass") => Some(Self::GatewayClass),
            ("" | "core", "Service") => Some(Self::Service),
            ("networking.istio.io", "ServiceEntry") => Some(Self::ServiceEntry),
            _ => None,
        }
    }
}

impl TargetRef {
    pub fn target_kind(&self) -> Option<TargetKind> {
        TargetKind::named(&self.group, &self.kind)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: Labels,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct WorkloadSelector {
    pub labels: Labels,
}

/// The fields that plugins and policies share.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Targeting {
    pub selector: Option<Selector>,
    pub target_ref: Option<TargetRef>,
    pub target_refs: Vec<TargetRef>,
}

impl From<Targeting> for Attachment {
    fn from(written: Targeting) -> Self {
        let targets =
            if written.target_refs.is_empty() { Vec::from_iter(written.target_ref) } else { written.target_refs };
        Self { selector: written.selector.unwrap_or_default().match_labels, targets }
    }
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
