//! One JSON object for each command. docs/json.md lists the fields.

use chainproof_analysis::Why;
use chainproof_analysis::diff::{Comparison, OldAndNew, gather};
use chainproof_mesh::Proxy;
use chainproof_observe::Observation;
use chainproof_observe::path::{Blamed, HopRole, Security};
use chainproof_observe::reach::{Reach, State};
use chainproof_observe::review::{PathChange, Review};
use chainproof_planner::config::{Connection, Filter};
use chainproof_resources::finding::Finding;
use chainproof_scenario::RunResult;
use chainproof_scenario::answers::explain::{Explanation, PatchReport};
use chainproof_scenario::answers::lint::Linted;
use chainproof_scenario::answers::proxies::ProxyList;
use chainproof_scenario::answers::routes::RouteTable;
use chainproof_scenario::answers::send::{Sent, Way};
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

#[derive(Serialize)]
pub struct Send<'a> {
    client: &'a str,
    url: String,
    #[serde(flatten)]
    way: SentWay<'a>,
    other_ways: Vec<SentWay<'a>>,
    dialect: &'static str,
    envoy: Option<String>,
    notes: Vec<String>,
    left_out: &'a [Finding],
}

#[derive(Serialize)]
struct SentWay<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    by: &'a str,
    reached: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    served_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server_tls: Option<Security>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<&'a str>,
    because: Vec<Value>,
    hops: Vec<SentHop<'a>>,
}

#[derive(Serialize)]
struct SentHop<'a> {
    proxy: &'a str,
    role: HopRole,
    tls: Security,
    modelled: bool,
    #[serde(flatten)]
    seen: Observation,
    #[serde(skip_serializing_if = "Option::is_none")]
    answered_by: Option<&'a str>,
}

pub fn send(sent: &Sent) -> Send<'_> {
    Send {
        client: sent.trip.client.name(),
        url: sent.trip.url.to_string(),
        way: sent_way(&sent.way),
        other_ways: sent.other_ways.iter().map(sent_way).collect(),
        dialect: sent.dialect,
        envoy: sent.envoy.map(|version| version.to_string()),
        notes: sent.gaps.notes(),
        left_out: &sent.left_out,
    }
}

fn sent_way(Way { by, journey, why, blamed }: &Way) -> SentWay<'_> {
    let cause = |Blamed { resource, at }: &Blamed| match at {
        Some(at) => json!({"resource": resource.to_string(), "file": at.file.name, "line": at.line}),
        None => json!({"resource": resource.to_string()}),
    };
    let hops = journey.hops.iter().map(|hop| {
        let seen = hop.envoy.as_ref().map(|passage| &passage.seen);
        SentHop {
            proxy: &hop.pod.id,
            role: hop.role,
            tls: hop.tls,
            modelled: seen.is_none(),
            seen: seen.cloned().unwrap_or_default(),
            answered_by: seen.and_then(Observation::answered_by),
        }
    });
    SentWay {
        by,
        reached: journey.is_reached(),
        status: journey.status(),
        served_by: journey.served_by(),
        server_tls: journey.server_tls,
        stopped_by: journey.stopped_by().map(|hop| hop.pod.id.as_str()),
        why: why.as_deref(),
        because: blamed.iter().map(cause).collect(),
        hops: hops.collect(),
    }
}

pub fn lint(linted: &Linted) -> Value {
    let mut report = json!({"dialect": linted.control_plane.dialect.name, "findings": linted.findings});
    if !linted.environments.is_empty() {
        report["environments"] = json!(linted.environments);
    }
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
        "admissions": comparison.admissions,
        "control_plane": control_plane_changes(comparison),
        "unjudged": report.unjudged,
        "accepted": report.accepted_causes(),
        "untraced": comparison.untraced,
        "left_out": comparison.left_out,
        "assumed": report.assumed(),
        "notes": report.all_notes(),
    });
    if let Some(review) = report.review {
        let OldAndNew { old: envoy_before, new: envoy } = &review.envoys;
        let of_paths = review.paths.changes.iter().map(changed_path);
        json["requests"] = of_paths.chain(changed_requests(comparison, review)).collect();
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

fn changed_path(change: &PathChange) -> Value {
    json!({
        "proxy": change.turn.as_ref().map_or("the network", |turn| &turn.proxy),
        "workload": change.turn.as_ref().and_then(|turn| turn.workload.as_ref()),
        "client": change.clients[0],
        "clients": change.clients,
        "url": change.url.to_string(),
        "request": written_request(&change.addressed(), &Connection::default()),
        "effect": change.effect,
        "before": change.outcomes.old,
        "after": change.outcomes.new,
        "why": change.why(),
        "because": change.because,
    })
}

fn changed_requests(comparison: &Comparison, review: &Review) -> Vec<Value> {
    let outcome = |seen: &Option<Observation>| seen.as_ref().map(Observation::outcome).unwrap_or_default();
    let mut entries = Vec::new();
    for change in &review.changes {
        let request = written_request(&change.request, &Connection::default());
        let OldAndNew { old: before, new: after } = &change.seen;
        for &index in &change.proxies {
            let pair = &comparison.proxies[index];
            entries.push(json!({
                "proxy": pair.latest.to_string(),
                "workload": pair.workload,
                "request": request,
                "effect": change.effect(),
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
        let OldAndNew { old: before, new: after } = &refusal.outcomes;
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
