//! Kubernetes manifests, and the typed resources that a control plane would hold after they are applied.

mod admission;
mod admitted;
mod attachment;
mod authorization;
mod closed;
mod destination_rule;
mod envoy_filter;
mod gateway_api;
mod higress;
pub mod hosts;
mod ingress;
mod inputs;
mod install;
mod mesh;
mod mesh_config;
mod patch_match;
mod patch_validation;
mod plugin;
mod policy;
mod port;
mod providers;
mod reading;
mod release;
mod routing;
mod schema;
mod scope;
mod selectable;
mod service;
mod service_index;
mod sidecar;
mod store;
mod template;
mod workload;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use attachment::{Attachment, TargetKind, TargetRef};
pub use authorization::{Action, Attribute, AuthorizationPolicy, AuthorizationRule, Condition, parse_address_block};
use chainproof_source::{Document, Location};
pub use destination_rule::{ClientTlsMode, ConnectionPool, DestinationRule, PortPolicy, Subset};
pub use envoy_filter::{ApplyTo, Context, EnvoyFilter, Operation, Patch, RouteAction};
pub use higress::{Acting, NamePattern, PluginRule, PluginRules, gateway_labels as higress_gateway_labels};
pub use hosts::{host_matches, qualified_host};
pub use inputs::{Inputs, Kind, Manifest, is_manifest};
pub use mesh::{LoadOptions, Mesh};
pub use mesh_config::Normalization;
pub use patch_match::Match;
pub use plugin::{Code as PluginCode, FailStrategy, Mode, Plugin, TrafficSelector, Wasm};
pub use policy::{JwtRule, MtlsMode, Policy, RequestAuthentication};
pub use port::{Protocol, ServicePort};
pub use providers::{AuthorizationService, ProviderFlaw, UnusableProvider};
pub use routing::*;
pub use scope::{Egress, Registry, Scope, Sought};
pub use selectable::Selectable;
pub use service::{Address, Resolution, Service, made_up_address};
pub use sidecar::{CaptureMode, OutboundMode, Sidecar, SidecarListener};
pub use store::Index;
pub use workload::{ProxyContainer, Workload};

pub type Labels = BTreeMap<String, String>;

/// Whether every pair of `selector` is among `labels` (S2).
pub fn selects(selector: &Labels, labels: &Labels) -> bool {
    selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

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

/// Who a resource is, and where it was written.
pub struct Meta {
    pub kind: Kind,
    pub name: String,
    pub namespace: String,
    pub created: Created,
    pub manifest: Arc<Manifest>,
    pub reading: reading::Reading,
}

impl Meta {
    pub fn document(&self) -> &Document {
        &self.manifest.document
    }

    pub fn locate(&self, pointer: &str) -> Location {
        self.document().locate(pointer)
    }

    /// Whether it comes with the control plane, and not from the input.
    pub fn is_installed(&self) -> bool {
        self.manifest.installed
    }
}

impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}
