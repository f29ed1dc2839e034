//! What the plans of many proxies show together. A resource is at fault only if it works on none of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::config::{Connection, Filter};
use chainproof_planner::{self as planner, Clause, Coverage, Detail, Miss, Options, PatchOutcome, Plan};
use chainproof_resources::finding::{self, Finding};
use chainproof_resources::names::{EXT_AUTHZ, JWT_AUTHN, RBAC};
use chainproof_resources::{Kind, Meta};
use chainproof_source::error::Result;
use rayon::prelude::*;

use super::references::References;
use super::rule::{Extent, Planned, Subject, Suspicion, Unapplied};
use super::rules;
use super::usage::Usage;
use crate::chains::{chains, users_filters};

/// Each distinct order of the users' filters in a chain, by their names.
pub(super) type Orders = HashSet<Vec<String>>;

#[derive(Default)]
pub(super) struct Survey {
    pub usage: Usage,
    findings: Vec<Finding>,
    /// `None` once a proxy has cleared it.
    suspicions: HashMap<Subject, Option<Finding>>,
    orders: Orders,
}

pub(super) struct Verdict {
    pub findings: Vec<Finding>,
    pub orders: Orders,
}

impl Survey {
    pub fn of_proxies(mesh: &Mesh, proxies: &[Proxy], connection: &Connection) -> Result<Self> {
        let options = Options {
            connections: std::slice::from_ref(connection),
            coverage: Coverage::Distinct,
            detail: Detail::Outline,
            ..Options::default()
        };
        let references = &References::new(mesh);
        let survey = |proxy| {
            let plan = planner::plan(mesh, proxy, options)?;
            Self::of_plan(&Planned { mesh, references, proxy, options, plan: &plan })
        };
        // The results stay in order, so that the same error is reported each time.
        let surveys: Vec<_> = worth_planning(mesh, proxies).into_par_iter().map(survey).collect();
        let mut whole = Self::default();
        for survey in surveys {
            whole.merge(survey?);
        }
        Ok(whole)
    }

    pub fn of_plan(planned: &Planned) -> Result<Self> {
        let mut survey = Self { usage: Usage::in_plan(planned.plan), orders: orders(planned.plan), ..Self::default() };
        for rule in rules::ALL {
            survey.findings.extend(rule.check_plan(planned));
            survey.findings.extend(rule.check_by_replanning(planned)?);
            for suspicion in rule.suspect(planned) {
                survey.weigh(suspicion);
            }
        }
        finding::tidy(&mut survey.findings);
        Ok(survey)
    }

    fn weigh(&mut self, Suspicion { subject, finding }: Suspicion) {
        let is_cleared = finding.is_none();
        if is_cleared || !self.suspicions.contains_key(&subject) {
            self.suspicions.insert(subject, finding);
        }
    }

    fn merge(&mut self, other: Self) {
        self.usage.merge(other.usage);
        self.findings.extend(other.findings);
        for (subject, finding) in other.suspicions {
            self.weigh(Suspicion { subject, finding });
        }
        self.orders.extend(other.orders);
    }

    pub fn verdict(mut self, mesh: &Mesh, extent: Extent) -> Verdict {
        for filter in &mesh.store.user_envoy_filters {
            let outcomes: Vec<_> = filter.patches.iter().filter_map(|patch| self.usage.outcome_of(patch)).collect();
            self.findings.extend(check_patches(mesh, &outcomes, extent));
        }
        self.findings.extend(self.suspicions.into_values().flatten());
        Verdict { findings: self.findings, orders: self.orders }
    }
}

/// One of each set of proxies that must get the same config, but for what their policies allow and deny.
fn worth_planning<'a>(mesh: &Mesh, proxies: &'a [Proxy]) -> Vec<&'a Proxy> {
    let with_filters = proxies.par_iter().filter(|proxy| has_filters(mesh, proxy));
    let keyed: Vec<_> = with_filters.map(|proxy| (planner::key(mesh, proxy).without_rules(), proxy)).collect();
    let mut seen = HashSet::new();
    keyed.into_iter().filter_map(|(key, proxy)| seen.insert(key).then_some(proxy)).collect()
}

/// Without a patch or a plugin, a sidecar's config can hold nothing that a finding is about.
fn has_filters(mesh: &Mesh, proxy: &Proxy) -> bool {
    !proxy.role.is_sidecar()
        || !attachment::patches(mesh, proxy, CreationOrder::AsGiven).is_empty()
        || !attachment::plugins(mesh, proxy, CreationOrder::AsGiven, None).is_empty()
}

fn orders(plan: &Plan) -> Orders {
    let distinct: BTreeSet<Vec<_>> =
        chains(&plan.config).map(|chain| users_filters(chain).map(Filter::name).collect()).collect();
    distinct.into_iter().map(|names| names.into_iter().map(str::to_owned).collect()).collect()
}

/// The findings for the patches of one resource.
fn check_patches(mesh: &Mesh, outcomes: &[&PatchOutcome], extent: Extent) -> Vec<Finding> {
    let furthest_of_resource = furthest_miss(outcomes);
    let mut findings = Vec::new();
    for outcome in outcomes {
        findings.extend(rules::run(|rule| rule.check_outcome(outcome)));
        if let Some(miss) = &outcome.miss
            && !outcome.is_applied()
            && outcome.aborts.is_none()
        {
            let unapplied = Unapplied { mesh, extent, patch: &outcome.patch, miss, furthest_of_resource };
            for finding in rules::run(|rule| rule.check_unapplied(&unapplied)) {
                let is_doubtful =
                    rests_on_guessed_namespace(mesh, miss) || anchor_may_be_near(mesh, &outcome.patch.owner, miss);
                findings.push(if is_doubtful { doubt_namespace(finding) } else { finding });
            }
        }
    }
    findings
}

/// `None` unless every patch missed.
fn furthest_miss(outcomes: &[&PatchOutcome]) -> Option<Clause> {
    let mut furthest = None;
    for outcome in outcomes {
        if outcome.is_applied() {
            return None;
        }
        furthest = furthest.max(Some(outcome.miss.as_ref()?.clause));
    }
    furthest
}

/// Whether the proxy has what is wanted but for the namespace in its name, which was only a guess.
fn rests_on_guessed_namespace(mesh: &Mesh, miss: &Miss) -> bool {
    let guess = mesh.default_namespace.as_str();
    let differs_only_there = |found: &String| {
        found.match_indices(guess).any(|(start, _)| {
            let rest = miss.wanted.strip_prefix(&found[..start]);
            let other = rest.and_then(|rest| rest.strip_suffix(&found[start + guess.len()..]));
            other.is_some_and(|other| !other.is_empty() && !other.contains(['.', '/', '|']))
        })
    };
    let lacks_namespace = |meta: &Meta| meta.manifest.namespace.is_none() && meta.kind != Kind::Namespace;
    mesh.is_namespace_guessed
        && miss.found.iter().any(differs_only_there)
        && mesh.resources.iter().any(|meta| lacks_namespace(meta))
}

/// Whether a policy that would add the anchor is apart from the patch only because one of the two names no namespace.
fn anchor_may_be_near(mesh: &Mesh, owner: &Meta, miss: &Miss) -> bool {
    let kind = match miss.wanted.as_str() {
        JWT_AUTHN => Kind::RequestAuthentication,
        RBAC | EXT_AUTHZ => Kind::AuthorizationPolicy,
        _ => return false,
    };
    let may_be_near = |policy: &Meta| {
        let is_unplaced = owner.manifest.namespace.is_none() || policy.manifest.namespace.is_none();
        is_unplaced && policy.namespace != owner.namespace
    };
    mesh.is_namespace_guessed
        && miss.clause == Clause::Anchor
        && mesh.resources_of(kind).any(|policy| may_be_near(policy))
}

fn doubt_namespace(finding: Finding) -> Finding {
    let help = "resources without a namespace are taken to be in another: say which with -n";
    Finding { advice: None, ..finding }.noted().help(help)
}
