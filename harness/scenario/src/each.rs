//! `proxy.each`: the scenario on every chain of every proxy that `proxy` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chainproof_mesh::inventory::{self, Member};
use chainproof_mesh::{Mesh, Role};
use chainproof_observe::error::Result;
use chainproof_planner::config::{ChainWay, Tls, Wire, ways_to_chains};
use chainproof_text::{sha256, some_of};

use crate::file::Scenario;
use crate::format::Expect;
use crate::names::Names;
use crate::planned::{Planned, PlannedStage};
use crate::result::{RunResult, Verdict};
use crate::run;
use crate::runner::Runner;
use crate::stage::{RequestCase, Stage};

/// A sentence names no more proxies or chains than this.
const MOST_NAMED: usize = 5;

/// A proxy, and the stages in which it exists.
struct Described {
    member: Member,
    stages: Vec<Stage>,
}

/// A proxy that ran.
struct Tried {
    name: String,
    fingerprint: String,
    /// Those that have the same configs.
    equals: Vec<String>,
    /// Among the run's.
    failures: Range<usize>,
}

pub(crate) async fn run(runner: Runner<'_>, stages: &[Stage], result: &mut RunResult) -> Result<()> {
    let Runner { scenario, options, envoy, .. } = runner;
    let mut tried: Vec<Tried> = Vec::new();
    let mut coverage = Coverage::default();
    for (name, Described { member, stages }) in described(scenario, stages)? {
        if member.is_assumed {
            let assumption = format!("the proxy {}, which the input lacks", member.id());
            result.note_filled(&assumption);
            result.rest_on([assumption]);
        }
        let role = member.proxy.role;
        let mut planned = Planned::for_proxy(scenario, Some(member.proxy), stages, &options.source)?;
        let steps: Vec<_> = planned.stages.iter().map(|planned| &planned.stage.name).collect();
        let fingerprint = sha256(format!("{role} {steps:?} {}", planned.fingerprint(envoy, None)));
        if let Some(equal) = tried.iter_mut().find(|tried| tried.fingerprint == fingerprint) {
            equal.equals.push(name);
            continue;
        }
        coverage.aim_at_each_chain(&mut planned, &name);
        let first_failure = result.failures.len();
        run::serve_plan(runner, planned, result).await?;
        if result.outcome == Verdict::Skip {
            return Ok(());
        }
        tried.push(Tried { name, fingerprint, equals: Vec::new(), failures: first_failure..result.failures.len() });
    }
    for proxy in &tried {
        proxy.sign(result);
    }
    coverage.conclude(scenario, stages, result)
}

/// By the name that reports give them.
fn described(scenario: &Scenario, stages: &[Stage]) -> Result<BTreeMap<String, Described>> {
    let mut proxies = BTreeMap::new();
    for stage in stages {
        let mesh = Mesh::load(&stage.inputs, &stage.load)?;
        let mut hints = scenario.hints();
        inventory::resolve_workload(&mesh, &mut hints)
            .map_err(|error| scenario.invalid("/proxy/workload", error.to_string()))?;
        let is_described = |member: &Member| {
            hints.admit(&member.proxy) && hints.namespace.as_ref().is_none_or(|own| *own == member.proxy.namespace)
        };
        let (members, others): (Vec<_>, Vec<_>) = inventory::proxies(&mesh, &hints).into_iter().partition(is_described);
        if members.is_empty() {
            let others: Vec<_> = others.iter().map(name_of).collect();
            let known = if others.is_empty() { "none".to_owned() } else { some_of(&others, MOST_NAMED) };
            let when = stage.name.as_ref().map(|step| format!(" after `{step}`")).unwrap_or_default();
            return Err(scenario.invalid("/proxy", format!("`proxy` describes no proxy{when}. The input has {known}")));
        }
        for member in members {
            let described = proxies.entry(name_of(&member)).or_insert(Described { member, stages: Vec::new() });
            described.stages.push(stage.clone());
        }
    }
    Ok(proxies)
}

fn name_of(member: &Member) -> String {
    format!("{} ({})", member.id(), member.proxy.role)
}

impl Tried {
    /// Makes its failures name it, and the proxies that it stood for.
    fn sign(&self, result: &mut RunResult) {
        let equals = some_of(&self.equals, MOST_NAMED);
        for failure in &mut result.failures[self.failures.clone()] {
            if !failure.message.contains(&self.name) {
                failure.message = format!("on {}: {}", self.name, failure.message);
            }
            if !equals.is_empty() {
                failure.message += &format!(". The same goes for {equals}");
            }
        }
        if !equals.is_empty() {
            result.note(format!("{} also stood for {equals}, with the same config", self.name));
        }
    }
}

/// Which chains the requests go to, and which they do not.
#[derive(Default)]
struct Coverage {
    /// The pointers of the requests that some chain takes.
    sent: BTreeSet<String>,
    without_http: BTreeSet<String>,
    out_of_reach: BTreeSet<String>,
}

impl Coverage {
    /// Replaces each request with one for each chain.
    fn aim_at_each_chain(&mut self, planned: &mut Planned, proxy: &str) {
        let mut connections = Vec::new();
        for stage in &mut planned.stages {
            let written = std::mem::take(&mut stage.stage.expected.requests);
            for case in &written {
                let aimed = self.aim(case, stage, planned.proxy.role, &planned.names, proxy);
                connections.extend(aimed.iter().map(|case| case.request.connection.clone()));
                stage.stage.expected.requests.extend(aimed);
            }
        }
        // With no request, `warming` is about the listener of the default connection.
        if !connections.is_empty() {
            planned.connections = connections;
        }
    }

    fn aim(
        &mut self,
        case: &RequestCase,
        on: &PlannedStage,
        role: Role,
        names: &Names,
        proxy: &str,
    ) -> Vec<RequestCase> {
        let wanted = &case.request.connection;
        let needs_http = wanted.protocol != Some(Wire::Tcp) && is_about_http(&case.expect, names);
        let mut aimed = Vec::new();
        for ChainWay { chain, port, connection } in ways_to_chains(&on.config, role, wanted) {
            let port = port.map_or("any other port".to_owned(), |port| format!("port {port}"));
            let place = format!("{proxy}, {port}, chain {}", chain.label());
            if needs_http && chain.manager().is_none() {
                self.without_http.insert(place);
                continue;
            }
            let Some(connection) = connection else {
                self.out_of_reach.insert(place);
                continue;
            };
            // A sidecar has chains of one name, with TLS and without.
            let tls = match connection.tls {
                Some(Tls::Tls) => ", TLS",
                Some(Tls::Mtls) => ", mTLS",
                Some(Tls::None) | None => "",
            };
            let mut case = RequestCase { name: format!("{} on {place}{tls}", case.name), ..case.clone() };
            case.request.connection = connection;
            self.sent.insert(case.pointer.clone());
            aimed.push(case);
        }
        aimed
    }

    fn conclude(self, scenario: &Scenario, stages: &[Stage], result: &mut RunResult) -> Result<()> {
        let mut cases = stages.iter().flat_map(|stage| &stage.expected.requests);
        if let Some(idle) = cases.find(|case| case.expect != Expect::default() && !self.sent.contains(&case.pointer)) {
            let hint = if self.without_http.is_empty() { "" } else { ": it is about HTTP, and they are TCP chains" };
            let cause = format!("no chain of these proxies takes this request, so it checks nothing{hint}");
            return Err(scenario.invalid(&idle.pointer, cause));
        }
        let list = |places: BTreeSet<String>| {
            some_of(&Vec::from_iter(places.into_iter().map(|place| format!("[{place}]"))), MOST_NAMED)
        };
        if !self.without_http.is_empty() {
            let chains = list(self.without_http);
            let advice = "If that is meant, state `protocol: http`";
            result.leave_out([format!(
                "no HTTP filter runs on a TCP chain, so these were not tried: {chains}. {advice}"
            )]);
        }
        if !self.out_of_reach.is_empty() {
            result.leave_out([format!("no connection was found that comes to {}", list(self.out_of_reach))]);
        }
        Ok(())
    }
}

/// Whether it says something that a TCP chain has no part in.
fn is_about_http(expect: &Expect, names: &Names) -> bool {
    let on_any_chain = Expect {
        order: expect.order.clone(),
        exact_order: expect.exact_order.clone(),
        exact_network_order: expect.exact_network_order.clone(),
        absent: expect.absent.clone(),
        answered_by: expect.answered_by.clone(),
        filter_chain: expect.filter_chain.clone(),
        cluster: expect.cluster.clone(),
        closed: expect.closed,
        errors: expect.errors.clone(),
        ..Expect::default()
    };
    let Expect { order, exact_order, absent, answered_by, .. } = expect;
    let mut filters = order.iter().chain(exact_order.iter().flatten()).chain(absent).chain(answered_by);
    *expect != on_any_chain || filters.any(|name| !names.is_only_of_network(&name.0))
}
