//! Has Envoy validate the whole config of each distinct proxy, and finds the resource that a rejection comes from.

mod parts;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use chainproof_envoy::Version;
use chainproof_mesh::{LoadOptions, Mesh, Proxy};
use chainproof_planner::config::{Config, Connection};
use chainproof_planner::{Options, PatchOutcome, Plan};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Inputs, Meta};

use self::parts::{MOST_IN_WHOLE, Part, parts};
use crate::error::Result;
use crate::{EnvoyPool, Observed, Outcome, OwnEnvoy};

/// How many resources are left out in turn, to find the one that Envoy objects to.
const MOST_SUSPECTS: usize = 32;

pub struct Validator<'a> {
    pub pool: &'a EnvoyPool,
    pub inputs: &'a Inputs,
    pub load: &'a LoadOptions,
    pub connection: &'a Connection,
}

#[derive(Default)]
pub struct Validation {
    pub findings: Vec<Finding>,
    /// What Envoy could not be shown, and what a real proxy needs besides.
    pub caveats: Vec<String>,
    pub configs: usize,
    /// Those that validated them.
    pub envoys: BTreeSet<Version>,
}

impl Validator<'_> {
    /// On each Envoy that was asked for, or else on `own`.
    pub async fn validate(&self, mesh: &Mesh, proxies: &[&Proxy], own: OwnEnvoy) -> Result<Validation> {
        let mut validation = Validation::default();
        let mut seen = HashSet::new();
        for part in &parts(mesh, proxies, MOST_IN_WHOLE) {
            let proxy = &part.proxy;
            let Plan { config, outcomes, .. } = self.plan(mesh, part)?;
            if !seen.insert(chainproof_text::sha256(config.to_json().to_string())) {
                continue;
            }
            let config = Arc::new(config);
            for turn in 0..self.pool.settings.turns() {
                let choice = self.pool.settings.pick(turn, own);
                let Observed { envoy, deployment, .. } = self.pool.validate(choice, config.clone(), proxy.role).await?;
                validation.envoys.insert(envoy);
                validation.caveats.extend(deployment.caveats.iter().map(ToString::to_string));
                if let Outcome::Rejected(message) = deployment.outcome {
                    let suspects = suspects(mesh, &config, &outcomes);
                    validation.findings.extend(self.blame(choice, part, &suspects, &message).await?);
                }
            }
        }
        validation.caveats.sort();
        validation.caveats.dedup();
        // One faulty resource is rejected on every proxy that it reaches.
        let mut blamed = HashSet::new();
        validation.findings.retain(|finding| blamed.insert((finding.at.file.name.clone(), finding.at.line)));
        Ok(Validation { configs: seen.len(), ..validation })
    }

    fn plan(&self, mesh: &Mesh, part: &Part) -> Result<Plan> {
        let connections = std::slice::from_ref(self.connection);
        let options = Options { connections, coverage: part.coverage(), ..Options::default() };
        Ok(chainproof_planner::plan(mesh, &part.proxy, options)?)
    }

    /// Points at the first suspect without which Envoy's answer changes.
    async fn blame(
        &self,
        choice: usize,
        part: &Part,
        suspects: &[&Arc<Meta>],
        message: &str,
    ) -> Result<Option<Finding>> {
        let proxy = &part.proxy;
        let finding = |meta: &Meta| {
            Code::EnvoyRejects
                .at(meta.locate("/metadata/name"), format!("Envoy rejects the config of the {proxy}: {message}"))
        };
        let mut changes_answer = None;
        for suspect in suspects.iter().take(MOST_SUSPECTS) {
            let mut without = self.inputs.clone();
            without.manifests.retain(|manifest| !Arc::ptr_eq(manifest, &suspect.manifest));
            let config = self.plan(&Mesh::load(&without, self.load)?, part)?.config;
            match self.pool.validate(choice, Arc::new(config), proxy.role).await?.deployment.outcome {
                Outcome::Rejected(other) if other == message => {}
                Outcome::Rejected(_) => changes_answer = changes_answer.or(Some(suspect)),
                _ => return Ok(Some(finding(suspect).help(format!("without {suspect}, Envoy takes it")))),
            }
        }
        let nearest = changes_answer.or(suspects.first());
        Ok(nearest
            .map(|meta| finding(meta).help("leaving out one resource did not mend it, so the cause may be in another")))
    }
}

/// The likeliest come first: the latest patches, then what gave a filter, then all else.
fn suspects<'a>(mesh: &'a Mesh, config: &'a Config, outcomes: &'a [PatchOutcome]) -> Vec<&'a Arc<Meta>> {
    let patched = outcomes.iter().filter(|outcome| outcome.is_applied()).map(|outcome| &outcome.patch.owner);
    let mut suspects: Vec<_> = patched.rev().collect();
    suspects.extend(config.filters().filter_map(|(_, filter)| filter.origin.source.resource()));
    suspects.extend(mesh.resources.iter().filter(|meta| !meta.kind.is_workload()));
    let mut listed = HashSet::new();
    suspects.retain(|meta| !meta.is_installed() && listed.insert(meta.id()));
    suspects
}
