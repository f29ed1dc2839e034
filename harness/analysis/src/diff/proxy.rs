//! Plans one proxy on both sides, and lists what differs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_mesh::{Proxy, Role};
use chainproof_planner::config::{Connection, Origin};
use chainproof_planner::{self as planner, Assumption, Coverage, Plan};
use chainproof_source::error::Result;
use chainproof_xds::compare::{self, Difference, Place, rbac_action};

use super::causes::{Causes, Clue};
use super::group::{Found, gather, links};
use super::patches::{self, Written};
use super::{Author, Cause, Change, Doubt, Sides, What, doubts, extent, judge, real};
use crate::entrance::Entrance;
use crate::narrow;

/// Which service stands for its kind can differ between the sides, so both get the other's, until they agree.
const ROUNDS_TO_AGREE: usize = 4;

#[derive(Default)]
pub(super) struct Compared {
    pub found: Vec<Found>,
    pub assumed: Vec<String>,
    pub doubts: Vec<Doubt>,
}

impl Sides<'_> {
    /// The old and the new plan. A port that is assumed on one side is assumed on both.
    pub fn plans(&self, proxies: [&Proxy; 2], coverage: Coverage) -> Result<[Plan; 2]> {
        let plan_both = |connections: &[Connection]| -> Result<[Plan; 2]> {
            let options = planner::Options { connections, coverage, is_literal: true, ..Default::default() };
            Ok([planner::plan(self.old.mesh, proxies[0], options)?, planner::plan(self.new.mesh, proxies[1], options)?])
        };
        let given = std::slice::from_ref(self.connection);
        let plans = plan_both(given)?;
        let assumes_port =
            |plan: &&Plan| plan.assumptions.iter().any(|what| matches!(what, Assumption::Listener { .. }));
        let assuming: Vec<_> = plans.iter().filter(assumes_port).map(|plan| &plan.config).collect();
        if assuming.is_empty() || plans[0].assumptions == plans[1].assumptions {
            return Ok(plans);
        }
        plan_both(&[&real::ways_in(self.connection, proxies[0].role, assuming), given].concat())
    }

    /// The plans of the proxy's own side: for every service, or for `hosts` and one service of each kind.
    fn plans_of_side(&self, proxies: [&Proxy; 2], hosts: Option<&BTreeSet<String>>) -> Result<[Plan; 2]> {
        if proxies[1].role == Role::SidecarInbound {
            return self.plans(proxies, Coverage::Distinct);
        }
        if let Some(mut hosts) = hosts.cloned() {
            for _ in 0..ROUNDS_TO_AGREE {
                let (plans, known) = (self.plans(proxies, Coverage::Hosts(&hosts))?, hosts.len());
                hosts.extend(extent::one_sided_hosts([&plans[0].config, &plans[1].config]));
                if hosts.len() == known {
                    return Ok(plans);
                }
            }
        }
        let mut plans = self.plans(proxies, Coverage::Whole)?;
        plans.iter_mut().for_each(|plan| narrow::to_role(&mut plan.config, proxies[1].role));
        Ok(plans)
    }

    pub(super) fn compare_proxy(
        &self,
        proxies: [&Proxy; 2],
        hosts: Option<&BTreeSet<String>>,
        (causes, written): (&Causes, &Written),
    ) -> Result<Compared> {
        let role = proxies[1].role;
        let mut plans = self.plans_of_side(proxies, hosts)?;
        plans.iter_mut().for_each(|plan| narrow::to_connection(&mut plan.config, role, self.connection));
        let [old, new] = &plans;
        let (suspects, planes_differ) = (causes.suspects(proxies), self.control_planes_differ());
        let differences = compare::compare(&old.config, &new.config, &judge::lineage);
        let mut found = describe(differences, role, |difference, what| {
            let clue = Clue { what, object: difference.object, filter: difference.filter };
            // Between control planes, an edit that merely could reach the proxy is no explanation.
            let edited = causes.find(&clue, proxies, if planes_differ { &[] } else { &suspects });
            let by = if planes_differ && edited.is_none() { judge::author(difference) } else { Author::User };
            (by, edited.or_else(|| difference.filter.and_then(judge::source_line)))
        });
        if found.is_empty() && !planes_differ {
            return Ok(Compared::default());
        }
        let doubts = doubts::of(found.iter().map(|found| &found.change), [&old.config, &new.config]);
        let of_patches = patches::compare(&old.outcomes, &new.outcomes, written).into_iter();
        found.extend(of_patches.map(|change| Found { change, chains: Arc::default(), example: None }));

        let [_, new] = plans;
        let assumed = new.filled();
        Ok(Compared { found, assumed, doubts })
    }
}

/// One entry for each distinct change, with all the chains that it happens in.
pub(super) fn describe(
    differences: Vec<Difference<Origin>>,
    role: Role,
    explain: impl Fn(&Difference<Origin>, &What) -> (Author, Option<Cause>),
) -> Vec<Found> {
    let distinct = gather(differences.iter().map(|difference| {
        let action = difference.filter.and_then(rbac_action);
        ((difference.object, &difference.name, &difference.step, action, difference.is_implied), difference)
    }));
    let mut examples = HashMap::new();
    let mut found = Vec::new();
    for ((object, name, step, action, is_implied), occurrences) in distinct {
        let mut places: Vec<_> = occurrences
            .iter()
            .filter_map(|difference| difference.place)
            .map(|place| (label(place, role), place))
            .collect();
        places.sort_by_key(|((is_catch_all, _), _)| *is_catch_all);
        let pictured = places
            .iter()
            .map(|(_, place)| [place.old_chain, place.new_chain])
            .find(|chains| chains.iter().any(Option::is_some));
        let example = pictured.map(|chains| {
            let key = chains.map(|chain| chain.map(std::ptr::from_ref));
            examples.entry(key).or_insert_with(|| Arc::new(chains.map(links))).clone()
        });
        let chains = gather(places.into_iter().map(|((_, label), _)| (label, ()))).into_iter().map(|(label, _)| label);

        let what = What::of(name.clone(), step.clone());
        let (by, cause) = explain(occurrences[0], &what);
        let (risk, action) = (judge::risk(occurrences[0]), action.map(str::to_owned));
        let change = Change { what: what.without_secrets(), object: Some(object), action, by, risk, cause, is_implied };
        found.push(Found { change, chains: chains.collect(), example });
    }
    found
}

/// Whether it is a catch-all, and its name in a report.
fn label(place: Place<Origin>, role: Role) -> (bool, String) {
    match place.chain() {
        Some(chain) => {
            let entrance = Entrance::of(place.listener, chain, role);
            (entrance.port.is_none(), entrance.to_string())
        }
        None => (false, format!("listener {}", place.listener.name())),
    }
}
