//! Gathers the findings of one proxy or of many.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_source::error::Result;

use super::{Hints, chains, outcomes, written};
use crate::config::{Connection, Role, Source};
use crate::finding::{self, Code, Finding};
use crate::manifest::{Mesh, Meta, Patch};
use crate::plan::{self, Coverage, CreationOrder, Options, PatchOutcome, Plan, Proxy};

/// Lists the finding codes that a resource has on purpose, separated by commas.
const ALLOW_ANNOTATION: &str = "chainproof/allow";

#[derive(Default)]
struct Survey {
    findings: Vec<Finding>,
    /// A patch is at fault only if it applies on no proxy at all.
    outcomes: HashMap<usize, PatchOutcome>,
}

impl Survey {
    fn add(&mut self, mesh: &Mesh, proxy: &Proxy, options: Options, plan: &Plan) -> Result<()> {
        let mut found = [plan.findings.clone(), chains::findings(mesh, plan)].concat();
        if could_tie(plan) {
            found.extend(chains::creation_order(
                plan,
                &plan::plan(mesh, proxy, Options { creation_order: CreationOrder::Reversed, ..options })?,
            ));
        }
        finding::tidy(&mut found);
        self.findings.extend(found);
        for outcome in plan.outcomes.iter().filter(|outcome| !outcome.patch.owner.is_installed()) {
            let key = Arc::<Patch>::as_ptr(&outcome.patch).addr();
            self.outcomes
                .entry(key)
                .and_modify(|held| held.combine(outcome.clone()))
                .or_insert_with(|| outcome.clone());
        }
        Ok(())
    }

    fn finish(mut self, mesh: &Mesh) -> Vec<Finding> {
        for filter in &mesh.store.user_envoy_filters {
            let own: Vec<_> =
                filter.patches.iter().filter_map(|patch| self.outcomes.get(&Arc::as_ptr(patch).addr())).collect();
            self.findings.extend(own.iter().flat_map(|outcome| outcomes::findings(mesh, outcome, &own)));
        }
        self.findings.extend(mesh.findings.iter().cloned().chain(written::findings(mesh)));
        silence(mesh, &mut self.findings);
        finding::tidy(&mut self.findings);
        self.findings
    }
}

/// Whether two of the user's resources have the same kind of rank, and the same rank.
fn could_tie(plan: &Plan) -> bool {
    let patches = plan
        .outcomes
        .iter()
        .map(|outcome| &outcome.patch)
        .filter(|patch| patch.index == 0 && !patch.owner.is_installed());
    let priority = |patch: &Patch| patch.owner.manifest.spec()["priority"].as_i64().or(Some(0));
    let filters =
        patches.map(|patch| ((priority(patch), patch.slot.map(|slot| (slot.phase, slot.priority))), &patch.owner));
    let plugins = plan.config.filters().filter_map(|(_, filter)| match &filter.origin.source {
        Source::Plugin(plugin) => Some(((None, Some((plugin.phase, plugin.rank()))), &plugin.meta)),
        _ => None,
    });
    let mut first: HashMap<_, &Arc<Meta>> = HashMap::new();
    filters.chain(plugins).any(|(rank, meta)| !Arc::ptr_eq(first.entry((rank, &meta.namespace)).or_insert(meta), meta))
}

/// The findings for one proxy, whose plan was made with `options`.
pub fn findings(mesh: &Mesh, proxy: &Proxy, options: Options, plan: &Plan) -> Result<Vec<Finding>> {
    let mut survey = Survey::default();
    survey.add(mesh, proxy, options, plan)?;
    let mut findings = survey.finish(mesh);
    super::bearing::keep_bearing_on(mesh, proxy, &mut findings);
    Ok(findings)
}

/// The findings for every proxy that the input addresses, or for the one that the hints name. Also gives the proxies.
pub fn lint(mesh: &Mesh, hints: &Hints, connection: &Connection) -> Result<(Vec<Finding>, BTreeSet<Proxy>)> {
    // One plan holds both sides of a sidecar.
    let one_side = |proxy: Proxy| Proxy {
        role: if proxy.role == Role::SidecarOutbound { Role::SidecarInbound } else { proxy.role },
        ..proxy
    };
    let proxies: BTreeSet<_> = match hints.name_a_proxy() {
        true => [crate::inventory::infer(mesh, hints)].into(),
        false => crate::inventory::proxies(mesh, hints).into_iter().map(|member| one_side(member.proxy)).collect(),
    };
    let mut survey = Survey::default();
    for proxy in &proxies {
        let options = Options {
            connections: std::slice::from_ref(connection),
            coverage: Coverage::Distinct,
            ..Options::default()
        };
        let sides =
            if proxy.role.is_sidecar() { vec![Role::SidecarInbound, Role::SidecarOutbound] } else { vec![proxy.role] };
        for role in sides {
            let side = Proxy { role, ..proxy.clone() };
            let options = if role == proxy.role { options } else { Options { connections: &[], ..options } };
            survey.add(mesh, &side, options, &plan::plan(mesh, &side, options)?)?;
        }
    }
    Ok((survey.finish(mesh), proxies))
}

/// Drops the findings that the annotation of their resource allows.
fn silence(mesh: &Mesh, findings: &mut Vec<Finding>) {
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
