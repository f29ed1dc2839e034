//! One proxy's chain, and why each filter is where it is.

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_analysis::{self as analysis, Replanner, Why};
use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_observe::OwnEnvoy;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::live::Real;
use chainproof_planner::config::{Chain, Config, Dial, Listener, Wire};
use chainproof_planner::{Assumption, PatchOutcome};
use chainproof_resources::Patch;
use chainproof_resources::dialect::ControlPlane;
use chainproof_resources::finding::Finding;
use serde::Serialize;

use crate::names::Names;
use crate::subject::Subject;

pub struct Explanation {
    pub control_plane: ControlPlane,
    /// Whether the config is a real control plane's, and not the planner's.
    pub is_real: bool,
    pub proxy: Proxy,
    pub own_envoy: OwnEnvoy,
    pub dial: Dial,
    /// The parts of the proxy that the user did not state.
    pub inferred: Vec<&'static str>,
    pub findings: Vec<Finding>,
    pub context: Context,
    pub(super) config: Arc<Config>,
    pub(super) assumptions: Vec<Assumption>,
    pub(super) names: Names,
}

/// What else a reader of the chain should know.
#[derive(Default)]
pub struct Context {
    /// The input's other proxies, where no flag picked this one.
    pub others: Vec<String>,
    /// Those that attach to the proxy and are in none of its chains.
    pub plugins_left_out: Vec<String>,
    /// The gaps in the input that were filled.
    pub filled: Vec<String>,
    /// About a real proxy's state.
    pub notes: Vec<String>,
    pub patches: Vec<PatchReport>,
}

#[derive(Serialize)]
pub struct PatchReport {
    pub patch: String,
    pub operation: String,
    pub file: String,
    pub line: u32,
    pub applied: bool,
    pub detail: String,
}

impl Explanation {
    /// With `real`, the chain is taken from that. The findings are always about the subject's files.
    pub fn of(subject: &Subject, real: Option<Real>) -> Result<Self> {
        let Subject { mesh, hints, .. } = subject;
        let is_real = real.is_some();
        let own_envoy = subject.own_envoy().as_stated_by(real.as_ref().and_then(|real| real.node.as_ref()));
        let mut proxy = subject.proxy();
        let plan = subject.plan(&proxy)?;
        let mut findings = analysis::findings(mesh, &proxy, subject.options(), &plan)?;

        let mut context = Context::default();
        let mut assumptions = Vec::new();
        let config = if let Some(real) = real {
            proxy.role = subject.role_in(&real.config, proxy.role);
            context.filled = real.filled;
            context.notes = real.notes;
            real.config
        } else {
            let inventory = Inventory::take(mesh, hints);
            findings.extend(analysis::about_choice(mesh, hints, &inventory, &proxy));
            if !hints.name_a_proxy() {
                context.others = inventory.others(&proxy);
            }
            context.plugins_left_out = analysis::left_out(mesh, &proxy, &plan);
            context.filled = [mesh.filled(), plan.filled()].concat();
            context.patches = patch_reports(mesh, &plan.outcomes);
            assumptions = plan.assumptions;
            plan.config
        };
        Ok(Self {
            control_plane: mesh.control_plane.clone(),
            is_real,
            dial: subject.dial(&config, proxy.role)?,
            proxy,
            own_envoy,
            inferred: hints.unstated(),
            findings,
            context,
            names: subject.names(&config),
            config: Arc::new(config),
            assumptions,
        })
    }

    /// The assumptions that the answer rests on. A default install and the like are no gaps in the input.
    pub fn assumed(&self) -> Vec<String> {
        if self.is_real {
            self.context.filled.clone()
        } else {
            self.assumptions.iter().map(ToString::to_string).collect()
        }
    }

    pub fn listener(&self) -> &Listener {
        &self.config.listeners[self.dial.listener]
    }

    pub fn chain(&self) -> &Chain {
        &self.listener().chains[self.dial.chain.unwrap_or_default()]
    }

    /// The full name of a filter, for the one that a user wrote.
    pub fn full_name(&self, written: &str) -> Result<String> {
        self.names.resolve(written, self.dial.protocol == Wire::Tcp).map_err(Error::usage)
    }

    /// Why one of two filters runs before the other, and the smallest edit that reverses them.
    pub fn why(&self, subject: &Subject, a: &str, b: &str) -> Result<Why> {
        let Subject { inputs, load, mesh, connection, .. } = subject;
        let replanner = Replanner { load, proxy: &self.proxy, connection };
        let why = analysis::why(inputs, mesh, replanner, self.chain(), [&self.full_name(a)?, &self.full_name(b)?]);
        why.filter(|why| why.first != why.second)
            .ok_or_else(|| Error::usage(format!("--why needs two filters of this chain, and {a} and {b} are not")))
    }
}

impl PatchReport {
    fn new(patch: &Patch, applied: bool, detail: String) -> Self {
        let at = patch.locate("");
        let operation = format!("{} {}", patch.written_operation, patch.apply_to);
        Self { patch: patch.to_string(), operation, file: at.file.name.clone(), line: at.line, applied, detail }
    }
}

/// Those that reach the proxy in patch order, and then the rest.
fn patch_reports(mesh: &Mesh, outcomes: &[PatchOutcome]) -> Vec<PatchReport> {
    let mut reports = Vec::new();
    for outcome in outcomes.iter().filter(|outcome| !outcome.patch.owner.is_installed()) {
        reports.push(PatchReport::new(&outcome.patch, outcome.is_applied(), analysis::describe_outcome(outcome)));
    }
    let reaching: HashSet<_> = outcomes.iter().map(|outcome| outcome.patch.owner.id()).collect();
    for filter in &mesh.store.user_envoy_filters {
        // A refused update has the id of the version that stays in force.
        if filter.refusal.is_none() && reaching.contains(&filter.meta.id()) {
            continue;
        }
        let detail = match &filter.refusal {
            Some(refusal) => format!("not applied: the resource would be refused: {refusal}"),
            None => "not applied: the resource does not select this proxy, by its namespace, `workloadSelector` or \
                `targetRefs` (S1 to S6)"
                .to_owned(),
        };
        reports.extend(filter.patches.iter().map(|patch| PatchReport::new(patch, false, detail.clone())));
    }
    reports
}
