//! Where a run's config comes from, when that is not the planner.

use std::time::Duration;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_observe::error::Result;
use chainproof_observe::live::{Endpoint, Freshness, Real, Watch};
use chainproof_resources::{Created, Inputs, Kind, Manifest};

use crate::Stage;
use crate::alias::Alias;
use crate::command::pipe_to;
use crate::planned::Planned;

#[derive(Default)]
pub enum ChainSource {
    #[default]
    Planner,
    Dump(Box<Real>),
    /// With the commands that apply and delete manifests.
    Xds(Box<Endpoint>, Option<[String; 2]>),
}

impl ChainSource {
    pub fn is_planner(&self) -> bool {
        matches!(self, Self::Planner)
    }

    pub(crate) fn applies(&self) -> bool {
        matches!(self, Self::Xds(_, Some(_)))
    }

    /// Why a real control plane cannot be judged by these stages.
    pub(crate) fn cannot_run(&self, stages: &[Stage]) -> Option<&'static str> {
        let changes_resources =
            stages.iter().skip(1).any(|stage| stage.changes.iter().any(|change| !change.manifests.is_empty()));
        match self {
            Self::Planner => None,
            _ if stages.iter().any(|stage| stage.webhook.is_some()) => {
                Some("it is about the webhook, which is chainproof's own")
            }
            Self::Dump(_) | Self::Xds(_, None) if changes_resources => {
                Some("its steps change resources, which needs --xds with --apply")
            }
            Self::Xds(_, Some(_))
                if !stages[0].load.control_plane.switches.is_empty() || !stages[0].load.control_plane.mixed_sort =>
            {
                Some("it sets control-plane switches, which --apply cannot")
            }
            Self::Xds(_, Some(_)) => stages
                .iter()
                .flat_map(|stage| &stage.changes[0].manifests)
                .find_map(|manifest| unfit_to_apply(manifest)),
            _ => None,
        }
    }
}

/// Why a manifest must not go to a real cluster, or would not mean the same there.
fn unfit_to_apply(manifest: &Manifest) -> Option<&'static str> {
    let is_installs = manifest.kind == Kind::EnvoyFilter
        && (manifest.name == "global-option" || manifest.name.starts_with("higress-"));
    let has_fixed_name = matches!(
        manifest.kind,
        Kind::ConfigMap | Kind::Namespace | Kind::McpBridge | Kind::GatewayClass | Kind::IstioOperator
    );
    if is_installs || has_fixed_name {
        return Some("it replaces a part of the install, which --delete would then remove");
    }
    matches!(manifest.created, Created::At(_)).then_some("it sets creation times, which the API server ignores")
}

/// One run's dealings with a real control plane.
pub(crate) struct Feed<'a> {
    source: &'a ChainSource,
    deadline: Duration,
    watch: Option<Watch>,
    alias: Alias,
    /// All that may be on the control plane because of this run.
    applied: Option<String>,
    is_changed: bool,
}

/// Resources without a namespace get the one that the plan gives them.
fn manifests(inputs: &Inputs, mesh: &Mesh) -> String {
    let mut latest = std::collections::HashSet::new();
    let mut documents = Vec::new();
    for manifest in inputs.manifests.iter().rev().filter(|m| latest.insert((m.kind, &m.namespace, &m.name))) {
        let mut value = manifest.document.value().clone();
        if manifest.namespace.is_none() {
            value["metadata"]["namespace"] = mesh.default_namespace.as_str().into();
        }
        documents.insert(0, chainproof_source::to_yaml(&value));
    }
    documents.join("---\n")
}

impl<'a> Feed<'a> {
    pub fn new(source: &'a ChainSource, deadline: Duration) -> Self {
        Self { source, deadline, watch: None, alias: Alias::default(), applied: None, is_changed: false }
    }

    /// Picks the names to apply the manifests under. Gives the reason if the run cannot be judged under them.
    pub async fn prepare(&mut self, planned: &Planned) -> Result<Option<String>> {
        let ChainSource::Xds(endpoint, Some(_)) = self.source else { return Ok(None) };
        self.alias = Alias::new(planned);
        if !self.alias.keeps_meaning(planned)? {
            let reason = "its resources work only under their own names, which could be those of the cluster's own";
            return Ok(Some(reason.to_owned()));
        }
        let watch = self.watch.insert(endpoint.watch(&planned.proxy, self.deadline).await?);
        let namesake = self.alias.namesake_in(&watch.config(Freshness::Any).await?.config);
        Ok(namesake.map(|namesake| format!("the control plane serves {namesake} already")))
    }

    /// `None` when the planner is the source. A control plane need not push for manifests that are inert.
    pub async fn config(&mut self, stage: &Stage, mesh: &Mesh, proxy: &Proxy, is_inert: bool) -> Result<Option<Real>> {
        let (endpoint, commands) = match self.source {
            ChainSource::Planner => return Ok(None),
            ChainSource::Dump(real) => return Ok(Some(Real::clone(real))),
            ChainSource::Xds(endpoint, commands) => (endpoint, commands),
        };
        let watch = match &mut self.watch {
            Some(watch) => watch,
            closed => closed.insert(endpoint.watch(proxy, self.deadline).await?),
        };
        let mut real = watch.config(Freshness::Any).await?;
        if let Some([apply, delete]) = commands {
            for (command, change) in [(delete, &stage.changes[1]), (apply, &stage.changes[0])] {
                if !change.manifests.is_empty() {
                    self.applied =
                        Some(manifests(&self.alias.rename(&stage.inputs), mesh)).filter(|applied| !applied.is_empty());
                    pipe_to(command, &manifests(&self.alias.rename(change), mesh), self.deadline).await?;
                    self.is_changed |= !is_inert;
                    real = watch.config(if is_inert { Freshness::NewIfAny } else { Freshness::New }).await?;
                }
            }
            self.alias.remove_from(&mut real.config);
        }
        Ok(Some(real))
    }

    /// Deletes what was applied, and waits until that shows, so that the next run does not take it for its own change.
    pub async fn close(self) -> Result<()> {
        if let (ChainSource::Xds(_, Some([_, delete])), Some(applied), Some(mut watch)) =
            (self.source, self.applied, self.watch)
        {
            pipe_to(delete, &applied, self.deadline).await?;
            watch.config(if self.is_changed { Freshness::New } else { Freshness::NewIfAny }).await?;
        }
        Ok(())
    }
}
