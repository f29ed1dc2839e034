//! Sends the same requests through the old and the new config of each changed proxy, served alone.

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_analysis::diff::{Comparison, OldAndNew, Sides};
use chainproof_mesh::Role;
use chainproof_planner::config::{Config, Dialling};
use chainproof_planner::{Assumption, Coverage, Detail};
use chainproof_resources::names::plugin_id;
use futures_util::future::try_join;

use super::evidence::{Evidence, Obstacle, Reach, Sent};
use super::{Refusal, RequestChange, Review, because, is_refusal, splits};
use crate::error::Result;
use crate::instrument::Setup;
use crate::{EnvoyPool, Modules, Observation, Outcome, Request, RequestOutcome, derive};

/// A config is worth serving only for this many requests, however many others wait.
pub(super) const SMALLEST_SHARE: usize = 50;

/// One side of a proxy, ready to be served.
struct Lone<'a> {
    pool: &'a EnvoyPool,
    /// An index into the settings' Envoys.
    choice: usize,
    config: Arc<Config>,
    trust_domain: &'a str,
    role: Role,
}

impl Review {
    /// Goes on until `limit` requests have been tried in all, with the most dangerous changes first.
    pub(super) async fn try_lone_proxies(
        &mut self,
        pool: &EnvoyPool,
        sides: &Sides<'_>,
        choices: OldAndNew<usize>,
        comparison: &Comparison,
        limit: usize,
    ) -> Result<()> {
        for (index, alike) in comparison.alike.iter().enumerate() {
            let pair = &comparison.proxies[alike[0]];
            let Some(proxies) = pair.both() else {
                // A new proxy had no requests whose outcome could change. Paths show what follows from one that goes.
                let mut sides_of_it = alike.iter().filter_map(|&proxy| comparison.proxies[proxy].old.as_ref());
                if pair.new.is_none() && !sides_of_it.any(|proxy| self.paths.crossed.contains(proxy)) {
                    self.evidence.insert(alike[0], Evidence::Untried(Obstacle::ProxyIsGone));
                }
                continue;
            };
            let left = limit - self.tried;
            let share = (left / (comparison.alike.len() - index)).max(SMALLEST_SHARE).min(left);
            if share == 0 {
                self.cut_short.extend(alike);
                self.evidence.insert(alike[0], Evidence::Untried(Obstacle::Limit));
                continue;
            }
            let role = proxies.new.role;
            let configs = sides.plans(proxies, Coverage::Whole, Detail::Full)?.map(|plan| splits::pinned(plan.config));
            let lone =
                configs.with(sides.meshes().with(choices, |mesh, choice| (mesh, choice)), |config, (mesh, choice)| {
                    Lone { pool, choice, config: Arc::new(config), trust_domain: mesh.config.trust_domain(), role }
                });
            let on_port =
                |request: &Request| sides.connection.port.is_none_or(|port| request.connection.port == Some(port));
            let mut derived = derive::requests(&[&lone.old.config, &lone.new.config], role).filter(on_port);
            let requests: Vec<_> = derived.by_ref().take(share).collect();
            if derived.next().is_some() {
                self.cut_short.extend(alike);
            }
            drop(derived);
            let causes = because::Candidates::for_proxy(comparison, alike[0]);
            let own: HashSet<_> = lone.new.config.filters().map(|(_, filter)| filter.name()).collect();
            for (request, seen) in self.try_both(&lone, requests, alike).await? {
                let because = causes.of(&request, &seen);
                let pods = lone.as_ref().with(seen.as_ref(), |side, seen| {
                    Assumption::pod_behind(&side.config, seen.as_ref()?.reached_cluster()?)
                });
                self.assumed.extend(pods.each().flatten().map(|pod| pod.to_string()));
                let stand_ins = self.stand_ins.iter().map(|(name, _)| name).filter(|name| own.contains(name.as_str()));
                let stand_ins = stand_ins.cloned().collect();
                let proxies = alike.clone();
                self.changes.push(RequestChange { proxies, request, seen, because, stand_ins, is_outage: false });
            }
        }
        Ok(())
    }

    async fn try_both(
        &mut self,
        lone: &OldAndNew<Lone<'_>>,
        requests: Vec<Request>,
        proxies: &[usize],
    ) -> Result<Vec<(Request, OldAndNew<Option<Observation>>)>> {
        let both = async |requests: &[Request]| try_join(lone.old.send(requests), lone.new.send(requests)).await;
        let (old, new) = both(&requests).await?;
        self.envoys = OldAndNew { old: old.envoy.clone(), new: new.envoy.clone() };
        self.caveats.extend(new.deployment.caveats.iter().map(ToString::to_string));
        let evidence = match old.deployment.outcome {
            Outcome::Served if requests.is_empty() => Evidence::Untried(Obstacle::NoPort),
            Outcome::Served => Evidence::Requests(Reach::of(&old, &new)),
            _ => Evidence::Untried(Obstacle::OldConfigUnserved),
        };
        self.evidence.insert(proxies[0], evidence);
        let outcomes = OldAndNew { old: old.deployment.outcome, new: new.deployment.outcome };
        if outcomes.as_ref().each().any(|outcome| *outcome != Outcome::Served) {
            self.refusals.push(Refusal { proxies: proxies.to_vec(), outcomes });
            return Ok(Vec::new());
        }
        self.tried += requests.len();
        let filters = lone.as_ref().each().flat_map(|side| side.config.filters()).map(|(_, filter)| filter);
        let users: HashSet<_> =
            filters.filter(|filter| filter.origin.source.is_users()).map(|filter| filter.name()).collect();
        let stand_ins = old.deployment.stand_ins.into_iter().chain(new.deployment.stand_ins);
        self.stand_ins
            .extend(stand_ins.filter(|held| users.contains(held.name.as_str())).map(|held| (held.name, held.reason)));

        let seen = old.seen.into_iter().zip(new.seen).map(OldAndNew::from);
        let mut differing: Vec<_> =
            requests.into_iter().zip(seen).filter(|(_, seen)| !is_same(&seen.old, &seen.new)).collect();
        if !differing.is_empty() {
            // Percentages and rate limits make outcomes differ by chance, so each difference must come twice.
            let (old, new) = both(&Vec::from_iter(differing.iter().map(|(request, _)| request.clone()))).await?;
            let (mut again, found) = (old.seen.iter().zip(&new.seen), differing.len());
            differing.retain(|(_, seen)| {
                again.next().is_some_and(|(old, new)| is_same(&seen.old, old) && is_same(&seen.new, new))
            });
            self.unstable += found - differing.len();
        }
        Ok(differing)
    }
}

/// A plugin is the same one under each dialect's name for it.
fn is_same(old: &Option<Observation>, new: &Option<Observation>) -> bool {
    let gist = |seen: &Observation| {
        let mut outcome = seen.outcome();
        if is_refusal(outcome.status) {
            outcome = RequestOutcome { status: outcome.status, ..RequestOutcome::default() };
        }
        outcome.answered_by = outcome.answered_by.map(|name| plugin_id(&name).unwrap_or(&name).to_owned());
        (outcome, seen.is_closed)
    };
    old.as_ref().map(gist) == new.as_ref().map(gist)
}

impl Lone<'_> {
    async fn send(&self, requests: &[Request]) -> Result<Sent> {
        let Self { pool, choice, ref config, trust_domain, role } = *self;
        let mut has_listener = Vec::new();
        for same in requests.chunk_by(|a, b| a.connection == b.connection) {
            has_listener.extend(std::iter::repeat_n(config.dial(role, &same[0].connection).is_some(), same.len()));
        }
        let sent: Vec<_> =
            requests.iter().zip(&has_listener).filter(|(_, has)| **has).map(|(request, _)| request.clone()).collect();
        let setup = Setup { trust_domain: Some(trust_domain.to_owned()), ..Setup::default() };
        let observed = pool.observe(choice, config.clone(), role, &sent, setup, &Modules::default()).await?;
        let mut observations = observed.observations.into_iter();
        let mut seen: Vec<_> = has_listener.into_iter().map(|has| has.then(|| observations.next()).flatten()).collect();
        seen.iter_mut().flatten().for_each(Observation::forget_headers);
        Ok(Sent { envoy: observed.envoy.to_string(), deployment: observed.deployment, seen })
    }
}
