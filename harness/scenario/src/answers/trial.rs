//! One request through an explained chain, on a real Envoy.

use std::path::PathBuf;

use chainproof_observe::error::{Error, Result};
use chainproof_observe::instrument::{Setup, StandIn};
use chainproof_observe::path::PathOptions;
use chainproof_observe::{Adapted, Caveat, EnvoyPool, Modules, NewerEnvoy, Observation, RbacAction, Request};
use chainproof_planner::Assumption;
use chainproof_planner::config::{Config, Wire};
use serde::Serialize;

use super::explain::Explanation;
use crate::bypass::bypassed;
use crate::names::Names;
use crate::subject::Subject;

/// How the filters are to run, by the names that the user wrote.
pub struct TrialOptions {
    pub stand_ins: Vec<String>,
    /// Each plugin with its Wasm module, and each Golang filter with its library.
    pub modules: Vec<(String, PathBuf)>,
    /// Whether remote modules are downloaded and run.
    pub pull: bool,
    /// Whether the config is one that an Envoy serves already.
    pub is_running_already: bool,
}

pub struct Trial<'a> {
    explanation: &'a Explanation,
    setup: Setup,
    modules: Modules,
}

/// What came of a trial.
#[derive(Serialize)]
pub struct Observed {
    pub envoy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newer_envoy: Option<NewerEnvoy>,
    pub outcome: &'static str,
    /// Why the config is not served.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bypassed: Option<&'static str>,
    pub stand_ins: Vec<StandIn>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adapted: Vec<Adapted>,
    pub caveats: Vec<Caveat>,
    /// Its method and path.
    #[serde(skip)]
    pub request: String,
    #[serde(flatten)]
    pub seen: Observation,
    #[serde(skip_serializing_if = "Option::is_none")]
    answered_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rbac_action: Option<RbacAction>,
    /// The identity that was asked for, if Envoy saw none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen_identity: Option<String>,
    /// Whether the pod that took the request is one that the input does not show.
    #[serde(rename = "assumed_pod", skip_serializing_if = "std::ops::Not::not")]
    pub is_pod_assumed: bool,
    /// The assumptions that the request rests on.
    #[serde(skip)]
    pub assumed: Vec<String>,
}

impl Observed {
    /// Whether something was skipped or left out.
    pub fn has_gap(&self) -> bool {
        self.seen.is_unsent || !self.caveats.is_empty()
    }
}

impl Subject {
    /// For requests that cross several proxies. A name stands for that filter on whichever hop has it.
    pub fn path_options(&self, given: TrialOptions) -> Result<PathOptions> {
        let (setup, modules) = self.setup(&Config::default())?;
        let names = self.names(&Config::default());
        let (setup, modules) = given.laid_over(setup, modules, &names, false)?;
        Ok(PathOptions { setup, modules, ..PathOptions::default() })
    }
}

impl TrialOptions {
    /// Adds these to what a scenario says.
    fn laid_over(
        self,
        mut setup: Setup,
        mut modules: Modules,
        names: &Names,
        is_tcp: bool,
    ) -> Result<(Setup, Modules)> {
        setup.is_running_already = self.is_running_already;
        for name in self.stand_ins {
            setup.stand_ins.entry(names.resolve(&name, is_tcp).map_err(Error::usage)?).or_default();
        }
        modules.pull = self.pull;
        for (name, path) in self.modules {
            modules.mapped.insert(names.resolve_module(&name, is_tcp).map_err(Error::usage)?, path);
        }
        Ok((setup, modules))
    }
}

impl<'a> Trial<'a> {
    pub fn new(subject: &Subject, explanation: &'a Explanation, options: TrialOptions) -> Result<Self> {
        let (setup, modules) = subject.setup(&explanation.config)?;
        let is_tcp = explanation.dial.protocol == Wire::Tcp;
        let (setup, modules) = options.laid_over(setup, modules, &explanation.names, is_tcp)?;
        Ok(Self { explanation, setup, modules })
    }

    pub async fn run(self, pool: &EnvoyPool, request: &Request) -> Result<Observed> {
        let Explanation { config, proxy, own_envoy, assumptions, is_real, .. } = self.explanation;
        let requests = std::slice::from_ref(request);
        let observe = async |least| {
            let envoy = pool.settings.pick(0, own_envoy.at_least(least));
            pool.observe(envoy, config.clone(), proxy.role, requests, self.setup.clone(), &self.modules).await
        };
        let (run, newer_envoy) = pool.settings.on_capable_envoy(observe).await;
        let run = run?;

        let seen = run.observations.into_iter().next().unwrap_or_default();
        let client = &request.connection.from;
        let is_identity_unseen = client.has_identity() && seen.status.is_some() && seen.principal.is_empty();
        let under_request = Assumption::under_request(assumptions, config, seen.reached_cluster());
        let assumed =
            if *is_real { self.explanation.assumed() } else { under_request.iter().map(ToString::to_string).collect() };
        Ok(Observed {
            is_pod_assumed: under_request.iter().any(|assumption| matches!(assumption, Assumption::Pod { .. })),
            assumed,
            envoy: run.envoy.to_string(),
            newer_envoy,
            outcome: run.deployment.outcome.word(),
            detail: run.deployment.outcome.detail(),
            bypassed: bypassed(proxy.role),
            stand_ins: run.deployment.stand_ins,
            adapted: run.deployment.adapted,
            caveats: run.deployment.caveats,
            request: format!("{} {}", request.method, request.path),
            answered_by: seen.answered_by().map(str::to_owned),
            rbac_action: seen.rbac_action(),
            unseen_identity: is_identity_unseen.then(|| client.to_string()),
            seen,
        })
    }
}
