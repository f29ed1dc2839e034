//! One run's dealings with a real control plane: applying its manifests, reading the config, and cleaning up.

use std::collections::HashSet;
use std::time::Duration;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_observe::error::Result;
use chainproof_observe::live::{Freshness, Real, Watch};
use chainproof_resources::Inputs;

use crate::alias::Alias;
use crate::chain_source::ChainSource;
use crate::command::pipe_to;
use crate::needs;
use crate::planned::{Planned, PlannedStage};

pub(crate) struct Feed<'a> {
    source: &'a ChainSource,
    deadline: Duration,
    watch: Option<Watch>,
    alias: Alias,
    /// All that may be on the control plane because of this run.
    applied: Option<String>,
    /// Whether that has changed the proxy's config.
    is_changed: bool,
    /// Whether the cluster refused some of it, for lack of a namespace.
    is_partly_applied: bool,
}

/// Where one stage's config comes from.
pub(crate) enum Fed {
    Planned,
    Real(Box<Real>),
    /// The cluster cannot take its manifests, for this reason.
    Skipped(String),
}

/// The latest version of each resource, as YAML. Those without a namespace get the one that the plan gives them.
fn manifests(inputs: &Inputs, mesh: &Mesh) -> String {
    let mut latest = HashSet::new();
    let mut documents = Vec::new();
    for manifest in inputs.manifests.iter().rev() {
        if !latest.insert((manifest.kind, &manifest.namespace, &manifest.name)) {
            continue;
        }
        let mut value = manifest.document.value().clone();
        if manifest.namespace.is_none() {
            value["metadata"]["namespace"] = mesh.default_namespace.as_str().into();
        }
        documents.push(chainproof_source::to_yaml(&value));
    }
    documents.reverse();
    documents.join("---\n")
}

impl<'a> Feed<'a> {
    pub fn new(source: &'a ChainSource, deadline: Duration) -> Self {
        Self {
            source,
            deadline,
            watch: None,
            alias: Alias::default(),
            applied: None,
            is_changed: false,
            is_partly_applied: false,
        }
    }

    /// Picks the names to apply the manifests under. Gives the reason if the run cannot be judged under them.
    pub async fn prepare(&mut self, planned: &Planned) -> Result<Option<String>> {
        let ChainSource::Xds { server, commands: Some(_) } = self.source else { return Ok(None) };
        self.alias = Alias::new(planned);
        if !self.alias.keeps_meaning(planned)? {
            let reason = "its resources work only under their own names, which could be those of the cluster's own";
            return Ok(Some(reason.to_owned()));
        }
        let Some(first) = planned.stages.first() else { return Ok(None) };
        let watch = self.watch.insert(server.watch(&first.mesh, &planned.proxy, self.deadline).await?);
        let before = watch.config(Freshness::Any).await?.config;
        if let Some(namesake) = self.alias.namesake_in(&before) {
            return Ok(Some(format!("the control plane serves {namesake} already")));
        }
        let mut assumptions = planned.stages.iter().flat_map(|stage| &stage.assumptions);
        let need = assumptions.find_map(|assumed| needs::unmet(assumed, &planned.proxy, &planned.connections, &before));
        Ok(need.as_deref().map(needs::skip_reason))
    }

    /// A control plane need not push for manifests that are inert.
    pub async fn config(&mut self, planned: &PlannedStage, proxy: &Proxy) -> Result<Fed> {
        let PlannedStage { stage, mesh, is_inert, .. } = planned;
        let (server, commands) = match self.source {
            ChainSource::Planner => return Ok(Fed::Planned),
            ChainSource::Dump(real) => return Ok(Fed::Real(real.clone())),
            ChainSource::Xds { server, commands } => (server, commands),
        };
        let watch = match &mut self.watch {
            Some(watch) => watch,
            closed => closed.insert(server.watch(mesh, proxy, self.deadline).await?),
        };
        let mut real = watch.config(Freshness::Any).await?;
        let Some(commands) = commands else { return Ok(Fed::Real(Box::new(real))) };

        for (command, change) in [(&commands.delete, &stage.changes.deleted), (&commands.apply, &stage.changes.applied)]
        {
            if change.manifests.is_empty() {
                continue;
            }
            let everything = manifests(&self.alias.rename(&stage.inputs), mesh);
            self.applied = (!everything.is_empty()).then_some(everything);
            if let Err(error) = pipe_to(command, &manifests(&self.alias.rename(change), mesh), self.deadline).await {
                let output = chainproof_text::with_causes(&error);
                let namespace = needs::missing_namespace(&output).ok_or(error)?;
                self.is_partly_applied = true;
                return Ok(Fed::Skipped(needs::skip_reason(&format!("the namespace {namespace}"))));
            }
            self.is_changed |= !is_inert;
            real = watch.config(if *is_inert { Freshness::NewIfAny } else { Freshness::New }).await?;
        }
        self.alias.remove_from(&mut real.config);
        real.take_backends_from(&planned.config);
        Ok(Fed::Real(Box::new(real)))
    }

    /// Deletes what was applied, and waits until that shows, so that the next run does not take it for its own change.
    pub async fn close(self) -> Result<()> {
        if let ChainSource::Xds { commands: Some(commands), .. } = self.source
            && let Some(applied) = self.applied
            && let Some(mut watch) = self.watch
        {
            match pipe_to(&commands.delete, &applied, self.deadline).await {
                // kubectl deletes what it finds, and fails for the rest.
                Err(error) if self.is_partly_applied && chainproof_text::with_causes(&error).contains("not found") => {}
                deleted => deleted?,
            }
            watch.config(if self.is_changed { Freshness::New } else { Freshness::NewIfAny }).await?;
        }
        Ok(())
    }
}
