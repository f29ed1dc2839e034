//! How the results of a round are named and arranged.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chainproof_resources::finding::Finding;
use chainproof_scenario::{HopResult, PathResult, RequestResult, RunResult};

pub fn title(result: &RunResult) -> String {
    format!("{} {}", result.scenario, result.dialect)
}

/// Results in named rows, with a column for each Envoy version.
pub struct Grid<'a> {
    pub versions: Vec<&'a str>,
    pub rows: BTreeMap<String, Vec<Cell<'a>>>,
}

pub type Cell<'a> = Vec<&'a RunResult>;

impl<'a> Grid<'a> {
    pub fn new(results: &'a [RunResult], row_of: impl Fn(&RunResult) -> String) -> Self {
        let runs = || results.iter().filter(|result| !result.envoy.is_empty());
        let versions = Vec::from_iter(runs().map(|result| result.envoy.as_str()).collect::<BTreeSet<_>>());
        let mut rows = BTreeMap::new();
        for result in runs() {
            let column = versions.partition_point(|version| *version < result.envoy.as_str());
            rows.entry(row_of(result)).or_insert_with(|| vec![Cell::new(); versions.len()])[column].push(result);
        }
        Self { versions, rows }
    }
}

/// Remembers which findings were printed, as one file is often read by many scenarios and in many dialects.
#[derive(Default)]
pub struct Printed<'a>(HashSet<(&'a str, u32, &'a str)>);

impl<'a> Printed<'a> {
    /// Those that were not printed yet. They count as printed from now on.
    pub fn fresh(&mut self, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'a Finding> {
        let is_new = |finding: &&'a Finding| self.0.insert((&finding.at.file.name, finding.at.line, &finding.message));
        findings.into_iter().filter(is_new).collect()
    }
}

pub fn path_title(request: &RequestResult, way: &PathResult) -> String {
    format!("{} from {}", request.name, way.client)
}

/// The status, and who served the request or why nobody did.
pub fn path_ending(request: &RequestResult, way: &PathResult) -> String {
    let status = request.observation.status.map(|status| format!("{status}, ")).unwrap_or_default();
    match &way.served_by {
        Some(server) => format!("{status}served by {server}"),
        None => format!("{status}not reached: {}", way.why.as_deref().unwrap_or_default()),
    }
}

pub fn hop_title(hop: &HopResult) -> String {
    let modelled = if hop.observation.is_none() { ", modelled" } else { "" };
    format!("{} ({}{modelled}), {}", hop.proxy, hop.role, hop.tls.noun())
}
