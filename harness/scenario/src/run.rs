//! Runs one scenario, in one dialect, on the Envoy of one proxy.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use chainproof_analysis::Hint;
use chainproof_envoy::Envoy;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_observe::error::{Error, Result};
use chainproof_observe::webhook::{Hook, OnError};
use chainproof_observe::{Caveat, Deployment, EnvoyPool, Observation, Outcome, Session, UserCode};
use chainproof_planner::Assumption;
use chainproof_planner::config::{Connection, Dialling};
use chainproof_resources::dialect::Dialect;
use chainproof_resources::finding::Code;
use serde_json::Value;

use crate::bypass::bypassed;
use crate::chain_source::ChainSource;
use crate::expect::{self, Check};
use crate::feed::{Fed, Feed};
use crate::file::Scenario;
use crate::format::Expect;
use crate::hints::Failed;
use crate::names::Names;
use crate::options::RunOptions;
use crate::outcomes::{check_concurrent, check_findings, check_listener, check_outcome};
use crate::path_result::ServingChain;
use crate::planned::{Planned, PlannedStage};
use crate::redis;
use crate::result::{ExpectedFindings, Failure, RequestResult, RunResult};
use crate::runner::Runner;
use crate::stage::{RequestCase, Stage};
use crate::trace::Trace;

/// Hints take several plans, so a run that has failed more checks than this gets no further ones.
const MOST_HINTED_FAILURES: usize = 12;

/// A run whose expectations held. Another dialect's run with the same fingerprint would only repeat it.
pub(crate) struct Precedent {
    fingerprint: Value,
    result: RunResult,
}

/// Fills in `result`, but for its verdict.
pub(crate) async fn run(
    runner: Runner<'_>,
    dialect: &'static Dialect,
    stages: Vec<Stage>,
    precedents: Option<&mut Vec<Precedent>>,
    result: &mut RunResult,
) -> Result<()> {
    let Runner { pool, envoy, scenario, options } = runner;
    let source = &options.source;
    if let Some(reason) = source.cannot_run(&stages) {
        result.skip(reason.to_owned());
        return Ok(());
    }
    check_webhooks_are_allowed(&stages, options, pool.settings.user_code)?;
    let expected = ExpectedFindings::of(&stages);
    let planned = Planned::new(scenario, stages, source)?;
    if source.applies()
        && let Some(refusal) = planned.refusal()
    {
        result.skip(format!("a cluster would not take its manifests: {refusal}"));
        return Ok(());
    }
    let mut feed = Feed::new(source, pool.settings.deadline);
    if let Some(reason) = feed.prepare(&planned).await? {
        result.skip(reason);
        return Ok(());
    }

    // A webhook or a real control plane has its own say in what is served, so such a run repeats no other.
    let mut comparable = None;
    if let Some(precedents) = precedents
        && source.is_planner()
        && planned.webhooks().next().is_none()
    {
        let fingerprint = planned.fingerprint(envoy, scenario.variant(dialect));
        if let Some(same) = precedents.iter().find(|precedent| precedent.fingerprint == fingerprint) {
            *result = RunResult { dialect: dialect.name, same_as: Some(same.result.dialect), ..same.result.clone() };
            return Ok(());
        }
        comparable = Some((precedents, fingerprint));
    }

    on_envoy(runner, planned, feed, result).await?;
    result.weigh_findings(&expected, source.is_planner());
    if let Some((precedents, fingerprint)) = comparable
        && result.failures.is_empty()
    {
        precedents.push(Precedent { fingerprint, result: result.clone() });
    }
    Ok(())
}

/// One part of a run whose configs are the planner's.
pub(crate) async fn serve_plan(runner: Runner<'_>, planned: Planned, result: &mut RunResult) -> Result<()> {
    on_envoy(runner, planned, Feed::new(&runner.options.source, runner.pool.settings.deadline), result).await
}

async fn on_envoy(runner: Runner<'_>, planned: Planned, mut feed: Feed<'_>, result: &mut RunResult) -> Result<()> {
    let Runner { pool, scenario, options, .. } = runner;
    let Some(lease) = runner.lease(result).await? else { return Ok(()) };
    let Planned { proxy, connections, names, stages } = planned;
    let mut run =
        Run { scenario, options, proxy, connections, names, hook: Hook::default(), trace: Trace::default(), result };
    let outcome = run.stages(pool, &lease.envoy, stages, &mut feed).await;
    let closed = feed.close().await;
    let is_healthy = !matches!(outcome, Err(Error::Envoy(_)));
    pool.release(lease, is_healthy).await;
    run.result.add_trace(&run.trace.into_text());
    outcome.and(closed)
}

pub(crate) fn check_webhooks_are_allowed(stages: &[Stage], options: &RunOptions, user_code: UserCode) -> Result<()> {
    let allows_loopback = user_code != UserCode::Off;
    for webhook in stages.iter().filter_map(|stage| stage.webhook.as_ref()) {
        if let Some(refusal) = webhook.value.refusal(&options.allowed_webhooks, allows_loopback) {
            return Err(Error::invalid(webhook.at.clone(), refusal));
        }
    }
    Ok(())
}

/// Its methods give [`Break`] after a failure that makes the rest of the scenario pointless.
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

impl Run<'_> {
    async fn stages(
        &mut self,
        pool: &EnvoyPool,
        envoy: &Envoy,
        stages: Vec<PlannedStage>,
        feed: &mut Feed<'_>,
    ) -> Result<()> {
        let mut session = Session::new(pool, envoy, self.proxy.role);
        if let Some(bypassed) = bypassed(self.proxy.role) {
            self.result.note(bypassed.to_owned());
        }
        for mut planned in stages {
            match feed.config(&planned, &self.proxy).await? {
                Fed::Planned => {}
                Fed::Real(real) => {
                    planned.config = real.config;
                    planned.assumptions.clear();
                    for filled in real.filled {
                        self.result.note_filled(&filled);
                        self.result.rest_on([filled]);
                    }
                    self.result.leave_out(real.notes);
                    self.names.add_config(&planned.config);
                }
                Fed::Skipped(reason) => {
                    self.result.skip(reason);
                    break;
                }
            }
            for assumption in &planned.assumptions {
                self.result.note_filled(assumption);
            }
            self.result.rest_on(Assumption::under_request(&planned.assumptions, &planned.config, None));
            if self.call_webhook(&mut planned).await?.is_break() {
                self.result.findings.append(&mut planned.findings);
                break;
            }
            self.result.failures.extend(check_findings(&planned.stage.expected, &planned.findings));
            self.result.findings.append(&mut planned.findings);
            if self.serve(&mut session, planned).await?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Lets the stage's webhook, if it has one, change its config.
    async fn call_webhook(&mut self, planned: &mut PlannedStage) -> Result<ControlFlow<()>> {
        let PlannedStage { stage, config, findings, .. } = planned;
        if !stage.changes.is_empty() {
            self.hook.flush();
        }
        if let Some(webhook) = &stage.webhook {
            findings.extend(self.hook.transform(&webhook.value, &webhook.at, &self.proxy, config).await?);
            chainproof_secrets::learn_xds(&config.to_json());
            self.result.webhook = Some(self.hook.counts);
            self.names.add_config(config);
            if webhook.value.on_error == OnError::Fail
                && let Some(failed) = findings.iter().find(|finding| finding.code == Code::WebhookFailed)
            {
                self.result.failures.push(Failure::new(&webhook.at, failed.message.clone()));
                return Ok(Break(()));
            }
        }
        let counts = self.hook.counts;
        if let Some(expected) = &stage.expected.counts
            && expected.value != counts
        {
            let message = format!("the webhook had {} calls and {} errors", counts.calls, counts.errors);
            self.result.failures.push(Failure::new(&expected.at, message));
        }
        Ok(Continue(()))
    }

    /// Pushes a stage's config, and sends its requests.
    async fn serve(&mut self, session: &mut Session<'_>, planned: PlannedStage) -> Result<ControlFlow<()>> {
        let PlannedStage { stage, mesh, config, assumptions, .. } = planned;
        let (mut setup, mut modules) = stage.setup(&self.names)?;
        modules.pull = self.options.pull;
        setup.is_all_or_nothing = true;
        setup.is_running_already = matches!(self.options.source, ChainSource::Dump(_));
        setup.trust_domain = Some(mesh.config.trust_domain().to_owned());

        let expected = &stage.expected;
        let (deployment, during) = if expected.concurrent.is_some()
            && let Some(first) = expected.requests.first()
            && let Some(target) = session.target(&first.request)
        {
            session.deploy_under_traffic(config.into(), &self.connections, setup, &modules, target).await?
        } else {
            (session.deploy(config.into(), &self.connections, setup, &modules).await?, Vec::new())
        };
        if self.check_deployment(&stage, deployment)?.is_break() {
            if self.result.last_outcome != Some(Outcome::Served) {
                self.add_hints(&stage, &mesh, |failed| failed.unserved());
            }
            return Ok(Break(()));
        }

        for (index, case) in expected.requests.iter().enumerate() {
            let seen = session.send(&case.request).await?;
            let served_by = serving_chain(session, &case.request.connection);
            if let Some((config, cluster)) = session.config().zip(seen.reached_cluster()) {
                if let Some(pod) = Assumption::pod_behind(config, cluster) {
                    self.result.note_filled(&pod);
                }
                self.result.rest_on(Assumption::under_request(&assumptions, config, Some(cluster)));
            }
            let earlier_failures = self.result.failures.len();
            if self.check_request(session, case, &seen, served_by.as_ref())?.is_break() {
                return Ok(Break(()));
            }
            self.result.failures.extend(redis::failures(&self.scenario.document, case, session.redis()).await?);
            if self.result.failures.len() > earlier_failures && earlier_failures < MOST_HINTED_FAILURES {
                let expect = self.expectation(case, served_by.as_ref())?;
                self.add_hints(&stage, &mesh, |failed| failed.request(&case.request.connection, &expect, &seen));
            }
            if index == 0
                && let Some(at) = &expected.concurrent
                && let Some(message) = check_concurrent(&during, &seen)
            {
                self.result.failures.push(Failure::new(at, message));
            }
            self.record_request(&stage, case, seen, served_by);
        }
        Ok(Continue(()))
    }

    fn check_deployment(&mut self, stage: &Stage, deployment: Deployment) -> Result<ControlFlow<()>> {
        let expected = &stage.expected;
        let start = self.scenario.document.locate(expected.requests.first().map_or("", |case| &case.pointer));
        let wrong_outcome = check_outcome(expected, &deployment.outcome, &self.names, &start);
        let wrong_listener = check_listener(expected, &deployment);
        self.trace.stage(stage.name.as_deref(), &deployment.outcome);
        self.result.record(deployment);

        let Some(failure) = wrong_outcome?.or(wrong_listener) else { return Ok(Continue(())) };
        self.result.failures.push(failure);
        Ok(Break(()))
    }

    fn check_request(
        &mut self,
        session: &Session<'_>,
        case: &RequestCase,
        seen: &Observation,
        served_by: Option<&ServingChain>,
    ) -> Result<ControlFlow<()>> {
        if let Some(split) = &seen.split
            && seen.traffic.shares.is_empty()
        {
            self.result.note(format!("of the split {split}, only the heaviest member is tried"));
        }
        self.result.leave_out(seen.unmet.iter().map(|need| Caveat::from(need).to_string()));
        let document = &self.scenario.document;
        let chain = served_by.map(ServingChain::get);
        let expect = self.expectation(case, served_by)?;

        let has_no_listener = seen.is_closed && session.target(&case.request).is_none();
        if has_no_listener
            && expect.closed != Some(true)
            && let Some(config) = session.config()
        {
            let message = format!("{}: {}", case.name, config.no_listener(self.proxy.role));
            self.result.failures.push(Failure::new(&document.locate(&case.pointer), message));
            return Ok(Break(()));
        }
        self.result.failures.extend(Check { document, case, seen, chain }.failures(&expect));
        Ok(Continue(()))
    }

    /// With the filters' full names.
    fn expectation(&self, case: &RequestCase, served_by: Option<&ServingChain>) -> Result<Expect> {
        let is_tcp = served_by.is_some_and(|chain| chain.get().manager().is_none());
        expect::resolve(case, &self.names, is_tcp, &self.scenario.document)
    }

    /// Hints come from the stage's plan, so there are none unless that is what Envoy was to serve.
    fn add_hints(&mut self, stage: &Stage, mesh: &Mesh, find: impl FnOnce(&Failed) -> Vec<Hint>) {
        let is_planned = self.options.source.is_planner() && stage.webhook.is_none();
        let is_to_be_served = stage.expected.rejected.is_none() && stage.expected.warming.is_none();
        if is_planned && is_to_be_served && self.scenario.known_failure(mesh.control_plane.dialect).is_none() {
            self.result.hint(find(&Failed { stage, mesh, proxy: &self.proxy, names: &self.names }));
        }
    }

    fn record_request(
        &mut self,
        stage: &Stage,
        case: &RequestCase,
        mut observation: Observation,
        served_by: Option<ServingChain>,
    ) {
        self.trace.request(&case.name, &observation);
        observation.forget_headers();
        self.result.requests.push(RequestResult {
            name: stage.full_name(case),
            answered_by: observation.answered_by().map(str::to_owned),
            observation,
            served_by: if self.options.keeps_chains { served_by } else { None },
            path: None,
        });
    }
}

fn serving_chain(session: &Session<'_>, connection: &Connection) -> Option<ServingChain> {
    let config = session.config()?;
    let dial = session.dial(connection)?;
    Some(ServingChain { config: Arc::clone(config), listener: dial.listener, chain: dial.chain? })
}
