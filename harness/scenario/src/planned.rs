//! All of a run that needs no Envoy, so that a faulty scenario is refused even where there is none.

use chainproof_analysis as analysis;
use chainproof_mesh::{Mesh, Proxy, inventory};
use chainproof_observe::error::{Error, Result};
use chainproof_observe::webhook::Webhook;
use chainproof_planner::config::{Config, Connection};
use chainproof_planner::{self as planner, Assumption, Plan};
use chainproof_resources::dialect::Dialect;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Inputs, Kind, Manifest};
use chainproof_xds::proto::text;
use serde_json::{Value, json};

use crate::chain_source::ChainSource;
use crate::expect;
use crate::file::Scenario;
use crate::names::Names;
use crate::stage::Stage;

pub(crate) struct Planned {
    pub proxy: Proxy,
    /// Those of all its requests.
    pub connections: Vec<Connection>,
    pub names: Names,
    pub stages: Vec<PlannedStage>,
}

pub(crate) struct PlannedStage {
    pub stage: Stage,
    pub mesh: Mesh,
    pub config: Config,
    pub findings: Vec<Finding>,
    pub assumptions: Vec<Assumption>,
    /// Whether the model says that this stage's manifests leave the proxy as it was. Worked out only for `--apply`.
    pub is_inert: bool,
}

impl Planned {
    pub fn new(scenario: &Scenario, stages: Vec<Stage>, source: &ChainSource) -> Result<Self> {
        Self::for_proxy(scenario, None, stages, source)
    }

    /// Without `known_proxy`, it is the one that the scenario is about.
    pub fn for_proxy(
        scenario: &Scenario,
        mut known_proxy: Option<Proxy>,
        stages: Vec<Stage>,
        source: &ChainSource,
    ) -> Result<Self> {
        let connections = connections(&stages);
        let options = planner::Options { connections: &connections, ..Default::default() };
        let mut planned: Vec<PlannedStage> = Vec::new();
        for stage in stages {
            let mesh = Mesh::load(&stage.inputs, &stage.load)?;
            let proxy = match &mut known_proxy {
                Some(proxy) => proxy,
                unknown => unknown.insert(proxy_of(scenario, &mesh)?),
            };
            let plan = planner::plan(&mesh, proxy, options)?;
            let findings = analysis::findings(&mesh, proxy, options, &plan)?;
            let mut is_inert = false;
            if source.applies() {
                let before = match planned.last() {
                    Some(previous) => previous.config.to_json(),
                    None => {
                        let empty = Mesh::load(&Inputs::default(), &stage.load)?;
                        planner::plan(&empty, proxy, options)?.config.to_json()
                    }
                };
                is_inert = plan.config.to_json() == before;
            }
            let Plan { config, assumptions, .. } = plan;
            planned.push(PlannedStage { stage, mesh, config, findings, assumptions, is_inert });
        }
        let proxy = known_proxy.ok_or_else(|| Error::usage("a scenario has at least one stage"))?;
        let planned = Self { proxy, connections, names: names(&planned, source), stages: planned };
        // A webhook of the user's or a real control plane may add names that are not known yet.
        if source.is_planner() && planned.webhooks().all(|webhook| webhook.url.is_none()) {
            planned.check_names(scenario)?;
        }
        Ok(planned)
    }

    pub fn webhooks(&self) -> impl Iterator<Item = &Webhook> {
        self.stages.iter().filter_map(|planned| planned.stage.webhook.as_ref()).map(|webhook| &webhook.value)
    }

    fn check_names(&self, scenario: &Scenario) -> Result<()> {
        for PlannedStage { stage, .. } in &self.stages {
            stage.setup(&self.names)?;
            for case in &stage.expected.requests {
                expect::resolve(case, &self.names, false, &scenario.document)?;
            }
        }
        Ok(())
    }

    /// The first thing for which the API server, Istio's webhook or a strict kubectl would turn the manifests down.
    pub fn refusal(&self) -> Option<String> {
        let mut findings = self.stages.iter().flat_map(|planned| &planned.findings);
        let found = findings.find(|finding| matches!(finding.code, Code::InvalidResource | Code::UnknownField));
        let foreign = |PlannedStage { stage, .. }: &PlannedStage| {
            stage.inputs.manifests.iter().find_map(|manifest| lacks_schema(manifest, stage.load.control_plane.dialect))
        };
        found
            .map(|finding| format!("{}: {}", finding.at, finding.message))
            .or_else(|| self.stages.iter().find_map(foreign))
    }

    /// All that can differ between two dialects' runs of one scenario. `envoy` is an index into the pool's, and
    /// `variant` the key under `by_dialect`.
    pub fn fingerprint(&self, envoy: usize, variant: Option<&str>) -> Value {
        let of_stage = |stage: &PlannedStage| {
            let assumed = stage.assumptions.iter().map(ToString::to_string).collect();
            [stage.config.to_json(), json!(stage.findings), assumed]
        };
        [envoy.into(), variant.into()].into_iter().chain(self.stages.iter().flat_map(of_stage)).collect()
    }
}

/// The planner passes over another dialect's kinds and fields, but a cluster has no schema for them.
fn lacks_schema(manifest: &Manifest, dialect: &Dialect) -> Option<String> {
    let has_slot = ["wasmPhase", "wasmPriority"].iter().any(|field| manifest.spec().get(field).is_some());
    let what = match manifest.kind {
        Kind::HigressPlugin if !dialect.controller_plugins => "Higress's WasmPlugin",
        Kind::TrafficExtension if !dialect.traffic_extensions => "TrafficExtension",
        Kind::EnvoyFilter if has_slot && !dialect.wasm_phase_fields => "`wasmPhase` and `wasmPriority`",
        _ => return None,
    };
    Some(format!("{}: {} has no schema for {what}", manifest.document.locate(""), dialect.name))
}

/// The first stage's resources decide it for all stages.
fn proxy_of(scenario: &Scenario, mesh: &Mesh) -> Result<Proxy> {
    let mut hints = scenario.hints();
    inventory::resolve_workload(mesh, &mut hints)
        .map_err(|error| scenario.invalid("/proxy/workload", error.to_string()))?;
    Ok(inventory::infer(mesh, &hints))
}

fn connections(stages: &[Stage]) -> Vec<Connection> {
    let requests = stages.iter().flat_map(|stage| &stage.expected.requests);
    let mut connections: Vec<_> = requests.map(|case| case.request.connection.clone()).collect();
    if connections.is_empty() {
        connections.extend(stages.first().map(|first| first.connection.clone()));
    }
    connections.dedup();
    connections
}

fn names(stages: &[PlannedStage], source: &ChainSource) -> Names {
    let mut names = Names::default();
    for PlannedStage { stage, mesh, config, .. } in stages {
        names.add_mesh(mesh);
        names.add_inputs(&stage.inputs);
        if source.is_planner() {
            names.add_config(config);
        }
        let patches = stage.webhook.iter().filter_map(|webhook| webhook.value.patch.as_ref());
        for operation in patches.flat_map(|patches| &patches.listeners.0) {
            names.add(text(&json!(operation)["value"]["name"]));
        }
    }
    names
}
