//! Sends a scenario's path requests, from each client and by every way.

use chainproof_analysis as analysis;
use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Hints;
use chainproof_network::{Network, is_about_capture};
use chainproof_observe::error::Result;
use chainproof_observe::path::{Client, Extent, Gaps, Journey, PathOptions, Tally, Traveller, Trip};
use chainproof_observe::{Outcome, SharedRedis};
use chainproof_planner::config::Connection;

use super::expect::PathCheck;
use super::workloads::Parties;
use crate::file::Scenario;
use crate::names::Names;
use crate::outcomes::check_findings;
use crate::path_result::PathResult;
use crate::redis;
use crate::result::{RequestResult, RunResult};
use crate::runner::Runner;
use crate::stage::{PathCase, Stage};
use crate::trace::Trace;

/// All of such a run that needs no Envoy.
pub(crate) struct Paths {
    /// Only what holds for every proxy: the version and the metadata.
    hints: Hints,
    names: Names,
    stages: Vec<LoadedStage>,
}

struct LoadedStage {
    stage: Stage,
    mesh: Mesh,
    /// One for each of its path requests.
    parties: Vec<Parties>,
}

impl Paths {
    pub fn new(scenario: &Scenario, stages: Vec<Stage>) -> Result<Self> {
        let Hints { metadata, version, .. } = scenario.hints();
        let hints = Hints { metadata, version, ..Hints::default() };
        let mut paths = Self { hints, names: Names::default(), stages: Vec::new() };
        for stage in stages {
            let mesh = Mesh::load(&stage.inputs, &stage.load)?;
            paths.names.add_mesh(&mesh);
            paths.names.add_inputs(&stage.inputs);
            let network = Network::of(&mesh, &paths.hints);
            let parties = stage.expected.paths.iter().map(|path| Parties::of(path, &network, scenario));
            let parties = parties.collect::<Result<_>>()?;
            paths.stages.push(LoadedStage { stage, mesh, parties });
        }
        Ok(paths)
    }

    /// Adds the findings about the whole mesh. With `are_checked`, they are the ones that the scenario speaks of.
    pub fn lint(&self, are_checked: bool, result: &mut RunResult) -> Result<()> {
        for LoadedStage { stage, mesh, .. } in &self.stages {
            let lint = analysis::lint(&stage.inputs, &stage.load, mesh, &self.hints, &Connection::default())?;
            if are_checked {
                result.failures.extend(check_findings(&stage.expected, &lint.findings));
            }
            result.findings.extend(lint.findings.into_iter().filter(|finding| !is_about_capture(finding)));
        }
        Ok(())
    }

    pub async fn run(self, runner: Runner<'_>, result: &mut RunResult) -> Result<()> {
        let Runner { pool, envoy, options, .. } = runner;
        let Some(lease) = runner.lease(result).await? else { return Ok(()) };
        pool.release(lease, true).await;

        let mut run = Run { runner, names: self.names, trace: Trace::default(), tally: Tally::default(), result };
        let redis = SharedRedis::default();
        for LoadedStage { stage, mesh, parties } in &self.stages {
            // A path on which a config is not served fails, and a run that fails has no golden.
            run.trace.stage(stage.name.as_deref(), &Outcome::Served);
            let (mut setup, mut modules) = stage.setup(&run.names)?;
            setup.called.clear();
            for path in &stage.expected.paths {
                path.case.services.add_to(&mut setup);
            }
            modules.pull = options.pull;
            setup.is_all_or_nothing = true;
            let network = Network::of(mesh, &self.hints);
            let send_all = async |traveller: &Traveller<'_>| {
                for (path, parties) in stage.expected.paths.iter().zip(parties) {
                    run.send(traveller, stage, path, parties).await?;
                }
                Ok(())
            };
            let options = PathOptions { extent: Extent::Whole, setup, modules, redis: Some(redis.clone()) };
            pool.travel(envoy, &network, options, send_all).await?;
        }
        run.finish();
        Ok(())
    }
}

struct Run<'a> {
    runner: Runner<'a>,
    names: Names,
    trace: Trace,
    tally: Tally,
    result: &'a mut RunResult,
}

impl Run<'_> {
    async fn send(&mut self, traveller: &Traveller<'_>, stage: &Stage, path: &PathCase, who: &Parties) -> Result<()> {
        let mesh = traveller.network.mesh;
        let scenario = self.runner.scenario;
        let mut check = PathCheck::new(&scenario.document, mesh, path, who);
        for client in &who.clients {
            let trip = Trip { request: path.case.request.clone(), ..Trip::new(client.clone(), path.url.clone()) };
            let probes = traveller.send_every_way(&trip).await?;
            self.tally.add(&probes);
            let journeys: Vec<_> = probes.sent.into_iter().map(|probe| probe.journey).collect();
            for journey in &journeys {
                self.record(stage, path, client, journey, mesh);
            }
            check.add(client, &journeys, &self.names)?;
        }
        for failure in check.into_failures() {
            if let Some(filter) = &failure.culprit {
                self.result.hint(analysis::hints_among(&self.result.findings, mesh, filter));
            }
            self.result.failures.push(failure);
        }
        self.result.failures.extend(redis::failures(&scenario.document, &path.case, &traveller.redis).await?);
        Ok(())
    }

    fn record(&mut self, stage: &Stage, path: &PathCase, client: &Client, journey: &Journey, mesh: &Mesh) {
        for passage in journey.passages() {
            self.names.add_config(passage.config());
            self.result.record_filters(&passage.deployment);
        }
        let way = PathResult::new(client, &path.url, journey, mesh, self.runner.options.keeps_chains);
        let mut observation = journey.reply.clone();
        observation.forget_headers();
        self.trace.path(&path.case.name, &observation, &way);
        self.result.requests.push(RequestResult {
            name: stage.full_name(&path.case),
            observation,
            answered_by: None,
            served_by: None,
            path: Some(way),
        });
    }

    fn finish(self) {
        let mut gaps = self.tally.gaps;
        self.result.rest_on(&gaps.assumed);
        let caveats = std::mem::take(&mut gaps.caveats);
        let cut_short = std::mem::take(&mut gaps.cut_short);
        let network_policies = std::mem::take(&mut gaps.network_policies);
        self.result.leave_out(Gaps { caveats, network_policies, cut_short, ..Gaps::default() }.notes());
        for note in gaps.notes() {
            self.result.note(note);
        }
        self.result.add_trace(&self.trace.into_text());
    }
}
