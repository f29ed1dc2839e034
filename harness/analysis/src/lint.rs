//! Gathers the findings of one proxy or of many.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::attachment::attached;
use chainproof_mesh::inventory::{self, Hints, Inventory};
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_planner::config::Connection;
use chainproof_planner::{self as planner, Coverage, Options, Plan};
use chainproof_resources::finding::{self, Code, Finding};
use chainproof_resources::{Inputs, LoadOptions};
use chainproof_source::error::Result;
use rayon::prelude::*;

use crate::survey::{Survey, Verdict};
use crate::{advice, references, written};

/// Lists the finding codes that a resource has on purpose, separated by commas.
const ALLOW_ANNOTATION: &str = "chainproof/allow";

pub struct Lint {
    pub findings: Vec<Finding>,
    /// Those that were checked. A sidecar is here once for each side.
    pub proxies: Vec<Proxy>,
}

impl Lint {
    /// With the two sides of a sidecar as one.
    pub fn pods(&self) -> impl Iterator<Item = &Proxy> {
        self.proxies.iter().filter(|proxy| proxy.role != Role::SidecarOutbound)
    }
}

/// The findings for one proxy, whose plan was made with `options`.
pub fn findings(mesh: &Mesh, proxy: &Proxy, options: Options, plan: &Plan) -> Result<Vec<Finding>> {
    let mut findings = conclude(mesh, Survey::of(mesh, proxy, options, plan)?.verdict(mesh, false)).findings;
    crate::bearing::keep_bearing_on(mesh, proxy, &mut findings);
    Ok(findings)
}

/// The findings for every proxy of the input, or for the one that the hints name. `mesh` is `inputs` under `load`.
pub fn lint(inputs: &Inputs, load: &LoadOptions, mesh: &Mesh, hints: &Hints, connection: &Connection) -> Result<Lint> {
    let (mut verdict, proxies) = judge(mesh, hints, connection)?;
    advice::try_all(&mut verdict, inputs, |edited| Ok(judge(&Mesh::load(edited, load)?, hints, connection)?.0));
    Ok(Lint { findings: verdict.findings, proxies })
}

fn judge(mesh: &Mesh, hints: &Hints, connection: &Connection) -> Result<(Verdict, Vec<Proxy>)> {
    if hints.name_a_proxy() {
        let named = inventory::infer(mesh, hints);
        let other_side = if named.role == Role::SidecarInbound { Role::SidecarOutbound } else { Role::SidecarInbound };
        let mut proxies = vec![named.clone()];
        proxies.extend(named.role.is_sidecar().then(|| Proxy { role: other_side, ..named.clone() }));
        let mut verdict = survey(mesh, &proxies, connection, false)?.verdict(mesh, false);
        verdict.findings.extend(references::partial_labels(mesh, &named));
        return Ok((conclude(mesh, verdict), proxies));
    }
    let inventory = Inventory::take(mesh, hints);
    let proxies: Vec<_> = inventory.members.iter().map(|member| member.proxy.clone()).collect();
    let survey = survey(mesh, &proxies, connection, inventory.is_complete)?;
    let unreached = references::findings(mesh, &inventory, &survey);
    let mut verdict = survey.verdict(mesh, inventory.is_complete);
    verdict.findings.extend(unreached);
    Ok((conclude(mesh, verdict), proxies))
}

/// Proxies that must get the same config are planned once.
fn survey(mesh: &Mesh, proxies: &[Proxy], connection: &Connection, is_literal: bool) -> Result<Survey> {
    let connections = std::slice::from_ref(connection);
    let options = Options { connections, is_literal, coverage: Coverage::Distinct, ..Options::default() };
    let keys =
        proxies.par_iter().map(|proxy| has_filters(mesh, proxy).then(|| planner::key(mesh, proxy))).collect::<Vec<_>>();
    let mut seen = HashSet::new();
    let distinct: Vec<_> =
        proxies.iter().zip(keys).filter_map(|(proxy, key)| seen.insert(key?).then_some(proxy)).collect();
    let mut whole = Survey::default();
    for survey in distinct
        .par_iter()
        .map(|proxy| Survey::of(mesh, proxy, options, &planner::plan(mesh, proxy, options)?))
        .collect::<Vec<_>>()
    {
        whole.merge(survey?);
    }
    Ok(whole)
}

/// Without a patch or a plugin, a sidecar's config can hold nothing that a finding is about.
fn has_filters(mesh: &Mesh, proxy: &Proxy) -> bool {
    let attached = attached(mesh, proxy);
    !proxy.role.is_sidecar() || !attached.patches.is_empty() || !attached.plugins.is_empty()
}

/// Adds the findings that need no plan.
fn conclude(mesh: &Mesh, mut verdict: Verdict) -> Verdict {
    let findings = &mut verdict.findings;
    findings.extend(mesh.findings.iter().cloned().chain(written::findings(mesh)).chain(references::providers(mesh)));
    silence(mesh, findings);
    finding::tidy(findings);
    verdict
}

/// Drops the findings that the annotation of their resource allows.
pub fn silence(mesh: &Mesh, findings: &mut Vec<Finding>) {
    let mut allowed = HashMap::new();
    let mut slips = Vec::new();
    for meta in &mesh.resources {
        let Some(list) = meta.manifest.annotations.get(ALLOW_ANNOTATION) else { continue };
        for code in list.split([',', ' ', '\n']).filter(|code| !code.is_empty()).map(str::parse::<Code>) {
            match code {
                Ok(code) => allowed
                    .entry((Arc::as_ptr(&meta.locate("").file).addr(), code))
                    .or_insert_with(Vec::new)
                    .push(meta.document().span()),
                Err(cause) => slips.push(
                    Code::ValidationWarning
                        .at(meta.locate("/metadata/annotations/chainproof~1allow"), cause)
                        .help("correct the code"),
                ),
            }
        }
    }
    findings.retain(|finding| {
        let spans = allowed.get(&(Arc::as_ptr(&finding.at.file).addr(), finding.code));
        !spans.is_some_and(|spans| spans.iter().any(|span| span.contains(&finding.at.line)))
    });
    findings.extend(slips);
}
