//! One JSON object for each command. docs/json.md lists the fields.

use chainproof_analysis::Why;
use chainproof_analysis::diff::{Comparison, gather};
use chainproof_mesh::Proxy;
use chainproof_observe::Observation;
use chainproof_observe::reach::{Reach, State};
use chainproof_observe::review::Review;
use chainproof_planner::config::{Connection, Filter};
use chainproof_resources::finding::Finding;
use chainproof_scenario::RunResult;
use chainproof_scenario::answers::explain::{Explanation, PatchReport};
use chainproof_scenario::answers::lint::Linted;
use chainproof_scenario::answers::proxies::ProxyList;
use chainproof_scenario::answers::routes::RouteTable;
use chainproof_scenario::answers::trial::Observed;
use chainproof_scenario::writing::written_request;
use serde::Serialize;
use serde_json::{Value, json};

use super::words::diff::DiffReport;
use super::words::explain::{ExplainReport, reason};

#[derive(Serialize)]
pub struct Run<'a> {
    results: &'a [RunResult],
}

pub fn run(results: &[RunResult]) -> Run<'_> {
    Run { results }
}

#[derive(Serialize)]
pub struct Explain<'a> {
    dialect: &'static str,
    proxy: &'a Proxy,
    connection: String,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    others: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    plugins_left_out: &'a [String],
    inferred: &'a [&'static str],
    filled: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
    listener: &'a str,
    filter_chain: String,
    network: Value,
    http: Value,
    patches: &'a [PatchReport],
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<&'a Why>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<&'a Observed>,
}

pub fn explain<'a>(report: &'a ExplainReport) -> Explain<'a> {
    let explanation = report.explanation;
    let context = &explanation.context;
    let chain = explanation.chain();
    Explain {
        dialect: explanation.control_plane.dialect.name,
        proxy: &explanation.proxy,
        connection: explanation.dial.to_string(),
        others: &context.others,
        plugins_left_out: &context.plugins_left_out,
        inferred: &explanation.inferred,
        filled: &context.filled,
        notes: &context.notes,
        listener: explanation.listener().name(),
        filter_chain: chain.label(),
        network: filters(explanation, &chain.filters),
        http: filters(explanation, chain.http_filters()),
        patches: &context.patches,
        findings: &explanation.findings,
        why: report.why.as_ref(),
        observed: report.observed.as_ref(),
    }
}

fn filters(explanation: &Explanation, filters: &[Filter]) -> Value {
    let entry = |filter: &Filter| {
        json!({
            "name": filter.name(),
            "source": filter.origin.source.to_string(),
            "rules": filter.origin.rules,
            "reason": reason(explanation, filter),
        })
    };
    filters.iter().map(entry).collect()
}

pub fn lint(linted: &Linted) -> Value {
    let mut report = json!({"dialect": linted.control_plane.dialect.name, "findings": linted.findings});
    if let Some(validation) = &linted.validation {
        let envoys: Value = validation.envoys.iter().map(ToString::to_string).collect();
        report["observed"] = json!({"envoys": envoys});
    }
    report
}

pub fn proxies(list: &ProxyList) -> Value {
    json!({"dialect": list.dialect.name, "proxies": list.proxies})
}

pub fn routes(table: &RouteTable) -> Value {
    json!({
        "dialect": table.control_plane.dialect.name,
        "proxy": table.proxy,
        "filled": table.filled,
        "left_out": table.left_out,
        "routes": table.routes,
    })
}

pub fn diff(report: &DiffReport, passes: bool) -> Value {
    let comparison = report.comparison;
    let mut json = json!({
        "verdict": if passes { "pass" } else { "fail" },
        "dialect": report.dialect,
        "to": report.to,
        "proxies": {"compared": report.proxy_count(), "changed": comparison.count(comparison.changed())},
        "differences": differences(comparison),
        "control_plane": control_plane_changes(comparison),
        "unjudged": report.unjudged,
        "untraced": comparison.untraced,
        "left_out": comparison.left_out,
        "assumed": report.assumed(),
        "notes": report.all_notes(),
    });
    if let Some(review) = report.review {
        let [envoy_before, envoy] = &review.envoys;
        json["requests"] = changed_requests(comparison, review).into();
        json["observed"] = json!({
            "envoy": envoy,
            "envoy_before": envoy_before,
            "tried": review.tried,
            "not_served": not_served(comparison, review),
            "caveats": report.request_caveats(review),
        });
    }
    json
}

fn differences(comparison: &Comparison) -> Vec<Value> {
    let counted = comparison.groups.iter().filter(|group| group.counts());
    let mut entries = Vec::new();
    for (site, groups) in gather(counted.flat_map(|group| group.sites.iter().map(move |site| (site, group)))) {
        let pair = &comparison.proxies[site.proxy];
        let changes: Vec<_> = groups.iter().flat_map(|group| &group.changes).collect();
        entries.push(json!({
            "proxy": pair.latest.to_string(),
            "workload": pair.workload,
            "chains": site.chains,
            "changes": changes,
        }));
    }
    entries
}

fn control_plane_changes(comparison: &Comparison) -> Vec<Value> {
    let mut entries = Vec::new();
    for group in comparison.groups.iter().filter(|group| !group.counts()) {
        let names: Vec<_> = group.sites.iter().map(|site| comparison.proxies[site.proxy].latest.to_string()).collect();
        entries.push(json!({"proxies": names, "changes": group.changes}));
    }
    entries
}

fn changed_requests(comparison: &Comparison, review: &Review) -> Vec<Value> {
    let outcome = |seen: &Option<Observation>| seen.as_ref().map(Observation::outcome).unwrap_or_default();
    let mut entries = Vec::new();
    for change in &review.changes {
        let request = written_request(&change.request, &Connection::default());
        let [before, after] = &change.seen;
        for &index in &change.proxies {
            let pair = &comparison.proxies[index];
            entries.push(json!({
                "proxy": pair.latest.to_string(),
                "workload": pair.workload,
                "request": request,
                "before": outcome(before),
                "after": outcome(after),
                "because": change.because,
            }));
        }
    }
    entries
}

fn not_served(comparison: &Comparison, review: &Review) -> Vec<Value> {
    let mut entries = Vec::new();
    for refusal in &review.refusals {
        let [before, after] = &refusal.outcomes;
        for &index in &refusal.proxies {
            entries.push(json!({
                "proxy": comparison.proxies[index].latest.to_string(),
                "before": before.word(),
                "after": after.word(),
                "detail": after.detail().or(before.detail()),
            }));
        }
    }
    entries
}

#[derive(Serialize)]
pub struct Cell<'a> {
    client: &'a str,
    service: &'a str,
    port: u16,
    state: State,
    because: Vec<String>,
}

pub fn reach_paths(reach: &Reach) -> impl Iterator<Item = Cell<'_>> {
    reach.clients.iter().enumerate().flat_map(|(place, client)| {
        reach.columns.iter().map(move |column| {
            let access = column.access(place);
            let because = access.because.iter().map(ToString::to_string).collect();
            Cell { client: &client.id, service: &column.service, port: column.port, state: access.state, because }
        })
    })
}

/// All of `reach` but its paths.
pub fn reach_rest(reach: &Reach) -> Value {
    let envoy = reach.envoy.map(|version| version.to_string());
    json!({"public": reach.public, "tried": reach.tried, "envoy": envoy, "notes": reach.gaps.notes()})
}
