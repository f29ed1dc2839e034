//! Where a run's config comes from, and which scenarios a real control plane can be judged by.

use chainproof_observe::live::{Endpoint, Real};
use chainproof_resources::{Created, Kind, Manifest};

use crate::stage::Stage;

#[derive(Default)]
pub enum ChainSource {
    #[default]
    Planner,
    Dump(Box<Real>),
    Xds {
        server: Box<Endpoint>,
        commands: Option<ClusterCommands>,
    },
}

/// Shell commands that get manifests on their standard input.
pub struct ClusterCommands {
    pub apply: String,
    pub delete: String,
}

impl ChainSource {
    pub(crate) fn is_planner(&self) -> bool {
        matches!(self, Self::Planner)
    }

    /// Whether a run's manifests go to a cluster.
    pub(crate) fn applies(&self) -> bool {
        matches!(self, Self::Xds { commands: Some(_), .. })
    }

    /// Why a real control plane cannot be judged by these stages.
    pub(crate) fn cannot_run(&self, stages: &[Stage]) -> Option<&'static str> {
        if self.is_planner() {
            return None;
        }
        if stages.iter().any(|stage| stage.webhook.is_some()) {
            return Some("it is about the webhook, which is chainproof's own");
        }
        let (first, steps) = stages.split_first()?;
        if !self.applies() {
            let changes_resources = steps.iter().any(|step| !step.changes.is_empty());
            return changes_resources.then_some("its steps change resources, which needs --xds with --apply");
        }
        let control_plane = &first.load.control_plane;
        if !control_plane.switches.is_empty() || !control_plane.mixed_sort {
            return Some("it sets control-plane switches, which --apply cannot");
        }
        let mut applied = stages.iter().flat_map(|stage| &stage.changes.applied.manifests);
        applied.find_map(|manifest| unfit_to_apply(manifest))
    }
}

/// Why a manifest must not go to a real cluster, or would not mean the same there.
fn unfit_to_apply(manifest: &Manifest) -> Option<&'static str> {
    let is_installed = manifest.kind == Kind::EnvoyFilter
        && (manifest.name == "global-option" || manifest.name.starts_with("higress-"));
    let has_fixed_name = matches!(
        manifest.kind,
        Kind::ConfigMap | Kind::Namespace | Kind::McpBridge | Kind::GatewayClass | Kind::IstioOperator
    );
    if is_installed || has_fixed_name {
        return Some("it replaces a part of the install, which --delete would then remove");
    }
    matches!(manifest.created, Created::At(_)).then_some("it sets creation times, which the API server ignores")
}
