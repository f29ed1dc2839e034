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
        Self { source, deadline, watch: None, alias: Alias::default(), applied: None, is_changed: false }
    }

    /// Picks the names to apply the manifests under. Gives the reason if the run cannot be judged under them.
    pub async fn prepare(&mut self, planned: &Planned) -> Result<Option<String>> {
        let ChainSource::Xds { server, commands: Some(_) } = self.source else { return Ok(None) };
        self.alias = Alias::new(planned);
        if !self.alias.keeps_meaning(planned)? {
            let reason = "its resources work only under their own names, which could be those of the cluster's own";
            return Ok(Some(reason.to_owned()));
        }
        let watch = self.watch.insert(server.watch(&planned.proxy, self.deadline).await?);
        let namesake = self.alias.namesake_in(&watch.config(Freshness::Any).await?.config);
        Ok(namesake.map(|namesake| format!("the control plane serves {namesake} already")))
    }

    /// `None` when the planner is the source. A control plane need not push for manifests that are inert.
    pub async fn config(&mut self, planned: &PlannedStage, proxy: &Proxy) -> Result<Option<Real>> {
        let (server, commands) = match self.source {
            ChainSource::Planner => return Ok(None),
            ChainSource::Dump(real) => return Ok(Some(Real::clone(real))),
            ChainSource::Xds { server, commands } => (server, commands),
        };
        let watch = match &mut self.watch {
            Some(watch) => watch,
            closed => closed.insert(server.watch(proxy, self.deadline).await?),
        };
        let mut real = watch.config(Freshness::Any).await?;
        let Some(commands) = commands else { return Ok(Some(real)) };

        let PlannedStage { stage, mesh, is_inert, .. } = planned;
        for (command, change) in [(&commands.delete, &stage.changes.deleted), (&commands.apply, &stage.changes.applied)]
        {
            if change.manifests.is_empty() {
                continue;
            }
            let everything = manifests(&self.alias.rename(&stage.inputs), mesh);
            self.applied = (!everything.is_empty()).then_some(everything);
            pipe_to(command, &manifests(&self.alias.rename(change), mesh), self.deadline).await?;
            self.is_changed |= !is_inert;
            real = watch.config(if *is_inert { Freshness::NewIfAny } else { Freshness::New }).await?;
        }
        self.alias.remove_from(&mut real.config);
        Ok(Some(real))
    }

    /// Deletes what was applied, and waits until that shows, so that the next run does not take it for its own change.
    pub async fn close(self) -> Result<()> {
        if let ChainSource::Xds { commands: Some(commands), .. } = self.source
            && let Some(applied) = self.applied
            && let Some(mut watch) = self.watch
        {
            pipe_to(&commands.delete, &applied, self.deadline).await?;
            watch.config(if self.is_changed { Freshness::New } else { Freshness::NewIfAny }).await?;
        }
        Ok(())
    }
}
