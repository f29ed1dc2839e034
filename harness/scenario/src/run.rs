//! Runs one scenario, in one dialect, on one Envoy.

use std::sync::Arc;

use chainproof_envoy::Envoy;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_observe::error::{Error, Result};
use chainproof_observe::webhook::{AllowedWebhook, Hook, OnError};
use chainproof_observe::{EnvoyPool, Session, UserCode};
use chainproof_planner::config::{Config, Connection, Dialling};
use chainproof_resources::dialect::Dialect;
use chainproof_resources::finding::{Code, Finding};
use serde_json::Value;

use crate::expect::{self, Check};
use crate::job::Job;
use crate::origin::{ChainSource, Feed};
use crate::outcomes::{blend, check_deployment, check_findings};
use crate::planned::{Planned, PlannedStage};
use crate::result::Expected;
use crate::stages::Stage;
use crate::trace::Trace;
use crate::{Failure, GoldenMode, Names, RequestResult, RunResult, Scenario, bypasses};

#[derive(Default)]
pub struct RunOptions {
    pub golden: GoldenMode,
    pub golden_folder: Option<std::path::PathBuf>,
    pub source: ChainSource,
    pub pull: bool,
    pub allowed_webhooks: Vec<AllowedWebhook>,
    /// Whether results keep their configs, for a report that draws the chains.
    pub keeps_chains: bool,
    /// The flags that a rerun needs, apart from the dialect, the Envoy and the goldens.
    pub rerun_flags: Vec<String>,
}

struct Run<'a> {
    scenario: &'a Scenario,
    options: &'a RunOptions,
    proxy: Proxy,
    connections: Vec<Connection>,
    names: Names,
    hook: Hook,
    trace: Trace,
    result: &'a mut RunResult,
}

/// The runs of one job whose expectations held, each with all that its result follows from.
pub(crate) type Precedents = Vec<(Value, RunResult)>;

/// Fills in `result`, but for its verdict. A run that would only repeat a precedent takes that result.
pub(crate) async fn run(
    pool: &EnvoyPool,
    job: &Job,
    dialect: &'static Dialect,
    options: &RunOptions,
    precedents: Option<&mut Precedents>,
    result: &mut RunResult,
) -> Result<()> {
    let stages = job.scenario.stages(dialect)?;
    if let Some(reason) = options.source.cannot_run(&stages) {
        result.skip(reason.to_owned());
        return Ok(());
    }
    for (webhook, at) in stages.iter().filter_map(|stage| stage.webhook.as_ref()) {
        if let Some(refusal) = webhook.refusal(&options.allowed_webhooks, pool.settings.user_code != UserCode::Off) {
            return Err(Error::invalid(at.clone(), refusal));
        }
    }
    let expected = Expected::of(&stages);
    let planned = Planned::new(&job.scenario, stages, &options.source)?;
    if let Some(refusal) = planned.refusal().filter(|_| options.source.applies()) {
        result.skip(format!("a cluster would not take its manifests: {refusal}"));
        return Ok(());
    }
    let mut feed = Feed::new(&options.source, pool.settings.deadline);
    if let Some(reason) = feed.prepare(&planned).await? {
        result.skip(reason);
        return Ok(());
    }
    // A webhook or a real control plane has its own say in what is served.
    let precedents = precedents.filter(|_| options.source.is_planner() && planned.webhooks().next().is_none());
    let envoy = job.envoy(pool, dialect);
    let grounds = precedents.is_some().then(|| planned.grounds(envoy, job.scenario.variant(dialect)));
    let precedent = precedents.iter().flat_map(|runs| runs.iter()).find(|(known, _)| Some(known) == grounds.as_ref());
    if let Some((_, earlier)) = precedent {
        *result = RunResult { dialect: dialect.name, same_as: Some(earlier.dialect), ..earlier.clone() };
        return Ok(());
    }
    let Planned { proxy, connections, names, stages } = planned;
    let (hook, trace) = Default::default();
    let run = Run { scenario: &job.scenario, options, proxy, connections, names, hook, trace, result };
    run.on_envoy(pool, envoy, stages, feed).await?;
    result.weigh_findings(&expected, options.source.is_planner());
    if let (Some(precedents), Some(grounds), []) = (precedents, grounds, &result.failures[..]) {
        precedents.push((grounds, result.clone()));
    }
    Ok(())
}

impl Run<'_> {
    async fn on_envoy(
        mut self,
        pool: &EnvoyPool,
        envoy: usize,
        planned: Vec<PlannedStage>,
        mut feed: Feed<'_>,
    ) -> Result<()> {
        let lease = pool.lease(envoy).await?;
        let version = lease.envoy.version;
        self.result.envoy = version.to_string();
        if let Some(least) = self.scenario.written.min_envoy.filter(|least| least.0 > version) {
            self.result.skip(format!("it needs Envoy {} or later", least.0));
            pool.release(lease, true).await;
            return Ok(());
        }
        let outcome = self.stages(pool, &lease.envoy, planned, &mut feed).await;
        let closed = feed.close().await;
        pool.release(lease, !matches!(outcome, Err(Error::Envoy(_)))).await;
        self.result.trace = Some(self.trace.into_text());
        outcome.and(closed)
    }

    async fn stages(
        &mut self,
        pool: &EnvoyPool,
        envoy: &Envoy,
        planned: Vec<PlannedStage>,
        feed: &mut Feed<'_>,
    ) -> Result<()> {
        let mut session = Session::new(pool, envoy, self.proxy.role);
        self.note(bypasses(self.proxy.role).map(str::to_owned));
        for PlannedStage { stage, mesh, mut config, mut findings, mut filled, is_inert } in planned {
            if let Some(real) = feed.config(&stage, &mesh, &self.proxy, is_inert).await? {
                (config, filled) = (real.config, real.filled);
                self.result.leave_out(real.notes);
                self.names.add_config(&config);
            }
            self.note(filled.into_iter().map(|what| format!("filled in: {what}")));
            if !self.call_webhook(&stage, &mut config, &mut findings).await? {
                return Ok(());
            }
            self.result.failures.extend(check_findings(&stage.wants, &findings));
            self.result.findings.extend(findings);
            if !self.stage(&mut session, &stage, &mesh, config).await? {
                break;
            }
        }
        Ok(())
    }

    fn note(&mut self, notes: impl IntoIterator<Item = String>) {
        for note in notes {
            if !self.result.notes.contains(&note) {
                self.result.notes.push(note);
            }
        }
    }

    /// Whether there is a config to serve.
    async fn call_webhook(&mut self, stage: &Stage, config: &mut Config, findings: &mut Vec<Finding>) -> Result<bool> {
        if stage.changes.iter().any(|change| !change.manifests.is_empty()) {
            self.hook.flush();
        }
        if let Some((webhook, at)) = &stage.webhook {
            findings.extend(self.hook.transform(webhook, at, &self.proxy, config).await?);
            chainproof_secrets::learn_xds(&config.to_json());
            self.result.webhook = Some(self.hook.counts);
            self.names.add_config(config);
            if let Some(failed) =
                findings.iter().find(|finding| finding.code == Code::WebhookFailed && webhook.on_error == OnError::Fail)
            {
                self.result.failures.push(Failure::new(at, failed.message.clone()));
                self.result.findings.append(findings);
                return Ok(false);
            }
        }
        let counts = self.hook.counts;
        let differs = stage.wants.counts.as_ref().filter(|(wanted, _)| *wanted != counts);
        self.result.failures.extend(differs.map(|(_, at)| {
            Failure::new(at, format!("the webhook had {} calls and {} errors", counts.calls, counts.errors))
        }));
        Ok(true)
    }

    /// Whether it makes sense to go on.
    async fn stage(&mut self, session: &mut Session<'_>, stage: &Stage, mesh: &Mesh, config: Config) -> Result<bool> {
        let wants = &stage.wants;
        let (mut setup, modules) = stage.setup(&self.names, self.options.pull)?;
        setup.is_running_already = matches!(self.options.source, ChainSource::Dump(_));
        setup.trust_domain = Some(mesh.config.trust_domain().to_owned());
        let first = wants.requests.first().filter(|_| wants.concurrent.is_some()).map(|wanted| &wanted.request);
        let (deployment, during) = match first.and_then(|request| session.target(request)) {
            Some(target) => {
                session.deploy_under_traffic(config.into(), &self.connections, setup, &modules, target).await?
            }
            None => (session.deploy(config.into(), &self.connections, setup, &modules).await?, Vec::new()),
        };
        self.trace.stage(stage.name.as_deref(), &deployment.outcome);
        self.result.last_outcome = Some(deployment.outcome.clone());
        self.result.leave_out(deployment.caveats.iter().map(ToString::to_string));
        self.note(deployment.outcome.detail().map(|detail| format!("{}: {detail}", deployment.outcome.word())));
        let start = self.scenario.document.locate(wants.requests.first().map_or("", |wanted| &wanted.pointer));
        let unexpected = check_deployment(wants, &deployment, &self.names, &start, &self.result.findings)?;
        let fresh: Vec<_> =
            deployment.stand_ins.into_iter().filter(|stand_in| !self.result.stand_ins.contains(stand_in)).collect();
        self.result.stand_ins.extend(fresh);
        for adapted in deployment.adapted {
            self.note(Some(adapted.to_string()));
            self.result.adapted.extend((!self.result.adapted.contains(&adapted)).then_some(adapted));
        }
        if let Some(failure) = unexpected {
            self.result.failures.push(failure);
            return Ok(false);
        }
        for (index, wanted) in wants.requests.iter().enumerate() {
            let seen = session.send(&wanted.request).await?;
            self.note(
                seen.split.iter().map(|split| format!("of the split {split}, only the heaviest member is tried")),
            );
            let place = session.config().and_then(|config| {
                let dial = session.dial(&wanted.request.connection)?;
                Some((Arc::clone(config), dial.listener, dial.chain?))
            });
            let mut result = RequestResult { name: wanted.name.clone(), observation: seen, chain: place };
            let (chain, document) = (result.chain(), &self.scenario.document);
            let expect =
                expect::resolve(wanted, &self.names, chain.is_some_and(|chain| chain.manager().is_none()), document)?;
            let is_astray = result.observation.is_closed
                && session.target(&wanted.request).is_none()
                && expect.closed != Some(true);
            if let Some(config) = session.config().filter(|_| is_astray) {
                let message = format!("{}: {}", wanted.name, config.no_listener(self.proxy.role));
                self.result.failures.push(Failure::new(&document.locate(&wanted.pointer), message));
                return Ok(false);
            }
            self.result.failures.extend(Check { document, wanted, seen: &result.observation, chain }.failures(&expect));
            if let Some(at) = wants.concurrent.as_ref().filter(|_| index == 0) {
                self.result
                    .failures
                    .extend(blend(&during, &result.observation).map(|message| Failure::new(at, message)));
            }
            self.trace.request(&wanted.name, &result.observation);
            result.chain.take_if(|_| !self.options.keeps_chains);
            result.observation.forget_headers();
            if let Some(step) = &stage.name {
                result.name = format!("{step}: {}", result.name);
            }
            self.result.requests.push(result);
        }
        Ok(true)
    }
}
