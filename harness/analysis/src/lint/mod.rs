//! Gathers the findings of one proxy or of many. To add a rule, start at [`rules`].
//!
//! ```text
//! rule, rules       what a rule can look at, and the rules, each in a file
//! survey, usage     the plans of many proxies, taken together
//! advice            tries each edit that a finding suggests
//! allow, relevance  drop the findings that an annotation allows, or that are about other proxies
//! references        what the input holds under the names that resources refer to
//! traffic           who sends to whom, with which TLS, and whom a pod admits
//! istioctl, json, places, pods, rivalry, written   what several rules share
//! ```

mod advice;
mod allow;
mod istioctl;
mod json;
pub(crate) mod places;
mod pods;
mod references;
mod relevance;
mod rivalry;
mod rule;
mod rules;
mod survey;
#[cfg(test)]
mod testing;
mod traffic;
mod usage;
mod written;

pub use allow::silence;
use chainproof_mesh::inventory::{self, Hints, Inventory};
use chainproof_mesh::{LoadOptions, Mesh, Proxy, Role};
use chainproof_planner::config::Connection;
use chainproof_planner::{Options, Plan};
use chainproof_resources::Inputs;
use chainproof_resources::finding::{self, Finding};
use chainproof_source::error::Result;
use references::References;
pub use relevance::keep_relevant;
use rule::{Extent, Planned};
use survey::{Survey, Verdict};
use traffic::Traffic;

pub struct Lint {
    pub findings: Vec<Finding>,
    /// Those that were checked. A sidecar is here once for each side.
    pub proxies: Vec<Proxy>,
}

impl Lint {
    /// The proxies, with the two sides of a sidecar as one.
    pub fn pods(&self) -> impl Iterator<Item = &Proxy> {
        self.proxies.iter().filter(|proxy| proxy.role != Role::SidecarOutbound)
    }
}

/// The findings for one proxy, whose plan was made with `options`.
pub fn findings(mesh: &Mesh, proxy: &Proxy, options: Options, plan: &Plan) -> Result<Vec<Finding>> {
    let references = &References::new(mesh);
    let survey = Survey::of_plan(&Planned { mesh, references, proxy, options, plan })?;
    let mut findings = survey.verdict(mesh, Extent::PartOfCluster).findings;
    conclude(mesh, &mut findings);
    keep_relevant(mesh, std::slice::from_ref(proxy), &mut findings);
    Ok(findings)
}

/// The findings for every proxy of the input, or for the one that the hints name. `mesh` is `inputs` under `load`.
pub fn lint(inputs: &Inputs, load: &LoadOptions, mesh: &Mesh, hints: &Hints, connection: &Connection) -> Result<Lint> {
    let (mut verdict, proxies) = judge(mesh, hints, connection)?;
    advice::try_all(&mut verdict, inputs, |edited| {
        let (verdict, _proxies) = judge(&Mesh::load(edited, load)?, hints, connection)?;
        Ok(verdict)
    });
    Ok(Lint { findings: verdict.findings, proxies })
}

/// What a reader of one proxy's answer should know about how that proxy was picked.
pub fn about_choice(mesh: &Mesh, hints: &Hints, inventory: &Inventory, proxy: &Proxy) -> Vec<Finding> {
    let mut findings = rules::run(|rule| rule.check_choice(mesh, proxy));
    if !hints.name_a_proxy() {
        findings.extend(rules::run(|rule| rule.check_inventory(mesh, inventory)));
    }
    silence(mesh, &mut findings);
    findings
}

/// The findings that only a pedantic lint gives.
pub fn cautions(mesh: &Mesh) -> Vec<Finding> {
    let inventory = Inventory::take(mesh, &Hints::default());
    let mut findings = rules::run(|rule| rule.check_pedantically(mesh, &inventory));
    silence(mesh, &mut findings);
    findings
}

/// The findings, with their advice still untried, and the proxies that were checked.
fn judge(mesh: &Mesh, hints: &Hints, connection: &Connection) -> Result<(Verdict, Vec<Proxy>)> {
    if hints.name_a_proxy() {
        judge_named_proxy(mesh, &inventory::infer(mesh, hints), connection)
    } else {
        judge_all_proxies(mesh, &Inventory::take(mesh, hints), connection)
    }
}

fn judge_named_proxy(mesh: &Mesh, named: &Proxy, connection: &Connection) -> Result<(Verdict, Vec<Proxy>)> {
    let mut proxies = vec![named.clone()];
    if named.role.is_sidecar() {
        let other_side = if named.role == Role::SidecarInbound { Role::SidecarOutbound } else { Role::SidecarInbound };
        proxies.push(Proxy { role: other_side, ..named.clone() });
    }
    let extent = Extent::PartOfCluster;
    let mut verdict = Survey::of_proxies(mesh, &proxies, connection)?.verdict(mesh, extent);
    verdict.findings.extend(rules::run(|rule| rule.check_choice(mesh, named)));
    conclude(mesh, &mut verdict.findings);
    Ok((verdict, proxies))
}

fn judge_all_proxies(mesh: &Mesh, inventory: &Inventory, connection: &Connection) -> Result<(Verdict, Vec<Proxy>)> {
    let proxies: Vec<_> = inventory.members.iter().map(|member| member.proxy.clone()).collect();
    let extent = if inventory.is_complete { Extent::WholeCluster } else { Extent::PartOfCluster };
    let survey = Survey::of_proxies(mesh, &proxies, connection)?;
    let about_usage = rules::run(|rule| rule.check_usage(mesh, inventory, &survey.usage));
    let mut verdict = survey.verdict(mesh, extent);
    verdict.findings.extend(rules::run(|rule| rule.check_inventory(mesh, inventory)));
    verdict.findings.extend(about_usage);
    let traffic = Traffic::new(mesh, inventory);
    verdict.findings.extend(rules::run(|rule| rule.check_traffic(&traffic)));
    conclude(mesh, &mut verdict.findings);
    Ok((verdict, proxies))
}

/// Adds the findings that need no plan, drops those that are allowed, and puts the rest in order.
fn conclude(mesh: &Mesh, findings: &mut Vec<Finding>) {
    findings.extend(mesh.findings.iter().cloned());
    findings.extend(rules::run(|rule| rule.check_input(mesh)));
    silence(mesh, findings);
    finding::tidy(findings);
}
