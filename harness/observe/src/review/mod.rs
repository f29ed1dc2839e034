//! Sends the same requests through both sides of a comparison on Envoy, and keeps those whose outcome differs.

mod because;
mod evidence;
mod splits;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chainproof_analysis::diff::{Cause, Comparison, Sides, Unjudged};
use chainproof_mesh::Role;
use chainproof_planner::config::{Config, Dialling};
use chainproof_planner::{Assumption, Coverage, Detail};
use chainproof_resources::names::plugin_id;
use evidence::{Evidence, Obstacle, Reach, Sent};
use futures_util::future::try_join;

use crate::error::Result;
use crate::instrument::Setup;
use crate::{EnvoyPool, Modules, Observation, Outcome, OwnEnvoy, Request, derive};
pub use splits::is_split;

/// A config is worth serving only for this many requests, however many others wait.
const SMALLEST_SHARE: usize = 50;

#[derive(Default)]
pub struct Review {
    /// The versions that ran, before and after. Empty if there was nothing to try.
    pub envoys: [String; 2],
    /// The index of each among the pool's.
    choices: [usize; 2],
    /// The requests sent through both sides. Proxies with equal configs share theirs.
    pub tried: usize,
    pub changes: Vec<RequestChange>,
    /// Configs that Envoy does not serve, so that no request could be compared.
    pub refusals: Vec<Refusal>,
    /// The proxies with more requests than the limit left room for.
    pub cut_short: BTreeSet<usize>,
    /// Requests that differed once, but not in the same way a second time.
    pub unstable: usize,
    /// The user's filters that did not run themselves, each with the reason.
    pub stand_ins: BTreeSet<(String, String)>,
    /// What a real proxy needs besides, and the parts of the new configs that Envoy could not be shown.
    pub caveats: BTreeSet<String>,
    /// The assumed pods that the changed requests reached.
    pub assumed: BTreeSet<String>,
    /// Under the first of each set of equal proxies.
    evidence: HashMap<usize, Evidence>,
}

pub struct RequestChange {
    /// Indices into the comparison's proxies.
    pub proxies: Vec<usize>,
    pub request: Request,
    /// Before and after. `None` where no listener takes the connection.
    pub seen: [Option<Observation>; 2],
    pub because: Vec<Cause>,
    /// The filters of the new side that did not run themselves.
    pub stand_ins: Vec<String>,
}

pub struct Refusal {
    pub proxies: Vec<usize>,
    /// Before and after.
    pub outcomes: [Outcome; 2],
}

impl Refusal {
    pub fn is_new(&self) -> bool {
        self.outcomes[0] == Outcome::Served
    }
}

impl RequestChange {
    /// Whether something that was turned away gets through.
    pub fn opens(&self) -> bool {
        self.seen.each_ref().map(|seen| seen.as_ref().is_some_and(gets_through)) == [false, true]
    }

    fn closes(&self) -> bool {
        self.seen.each_ref().map(|seen| seen.as_ref().is_some_and(gets_through)) == [true, false]
    }
}

/// The edits that nothing judged, each once for each reason, however many proxies it reaches.
pub fn unjudged(comparison: &Comparison, review: Option<&Review>) -> Vec<Unjudged> {
    evidence::unjudged(comparison, review.map_or(&HashMap::new(), |review| &review.evidence))
}

fn gets_through(seen: &Observation) -> bool {
    !seen.is_closed && seen.status.is_none_or(|status| status < 300)
}

impl Review {
    pub fn differs(&self) -> bool {
        !self.changes.is_empty() || self.breaks()
    }

    /// Whether Envoy serves some proxy's old config, and not its new one.
    pub fn breaks(&self) -> bool {
        self.refusals.iter().any(Refusal::is_new)
    }

    /// Sends at most `limit` requests through each side, to the most dangerous changes first.
    pub async fn of(
        pool: &EnvoyPool,
        sides: &Sides<'_>,
        own_envoys: [OwnEnvoy; 2],
        comparison: &Comparison,
        limit: usize,
    ) -> Result<Self> {
        let mut review = Self { choices: own_envoys.map(|own| pool.settings.pick(0, own)), ..Self::default() };
        let trust_domains = [sides.old, sides.new].map(|side| side.mesh.config.trust_domain());
        for (index, alike) in comparison.alike.iter().enumerate() {
            let pair = &comparison.proxies[alike[0]];
            let Some(proxies) = pair.both() else {
                // A new proxy had no requests whose outcome could change.
                if pair.new.is_none() {
                    review.evidence.insert(alike[0], Evidence::Untried(Obstacle::ProxyIsGone));
                }
                continue;
            };
            let left = limit - review.tried;
            let share = (left / (comparison.alike.len() - index)).max(SMALLEST_SHARE).min(left);
            if share == 0 {
                review.cut_short.extend(alike);
                review.evidence.insert(alike[0], Evidence::Untried(Obstacle::Limit));
                continue;
            }
            let plans = sides.plans(proxies, Coverage::Whole, Detail::Full)?;
            let configs = [plans.old, plans.new].map(|plan| Arc::new(splits::pinned(plan.config)));
            let role = proxies.new.role;
            let on_port =
                |request: &Request| sides.connection.port.is_none_or(|port| request.connection.port == Some(port));
            let mut derived = derive::requests(&[&configs[0], &configs[1]], role).filter(on_port);
            let requests: Vec<_> = derived.by_ref().take(share).collect();
            if derived.next().is_some() {
                review.cut_short.extend(alike);
            }
            drop(derived);
            let causes = because::Candidates::for_proxy(comparison, alike[0]);
            let own: HashSet<_> = configs[1].filters().map(|(_, filter)| filter.name()).collect();
            for (request, seen) in review.try_both(pool, &configs, trust_domains, role, requests, alike).await? {
                let because = causes.of(&request, &seen);
                for (config, seen) in configs.iter().zip(&seen) {
                    let reached = seen.as_ref().and_then(Observation::reached_cluster);
                    let pod = reached.and_then(|cluster| Assumption::pod_behind(config, cluster));
                    review.assumed.extend(pod.as_ref().map(ToString::to_string));
                }
                let stand_ins =
                    review.stand_ins.iter().map(|(name, _)| name).filter(|name| own.contains(name.as_str()));
                let stand_ins = stand_ins.cloned().collect();
                review.changes.push(RequestChange { proxies: alike.clone(), request, seen, because, stand_ins });
            }
        }
        review.changes.sort_by_key(|change| (!change.opens(), !change.closes()));
        Ok(review)
    }

    async fn try_both(
        &mut self,
        pool: &EnvoyPool,
        configs: &[Arc<Config>; 2],
        trust_domains: [&str; 2],
        role: Role,
        requests: Vec<Request>,
        proxies: &[usize],
    ) -> Result<Vec<(Request, [Option<Observation>; 2])>> {
        let choices = self.choices;
        let both = async |requests: &[Request]| {
            let [old, new] =
                [0, 1].map(|side| send(pool, choices[side], &configs[side], trust_domains[side], role, requests));
            try_join(old, new).await
        };
        let (old, new) = both(&requests).await?;
        self.envoys = [old.envoy.clone(), new.envoy.clone()];
        self.caveats.extend(new.deployment.caveats.iter().map(ToString::to_string));
        let evidence = match old.deployment.outcome {
            Outcome::Served if requests.is_empty() => Evidence::Untried(Obstacle::NoPort),
            Outcome::Served => Evidence::Requests(Reach::of(&old, &new)),
            _ => Evidence::Untried(Obstacle::OldConfigUnserved),
        };
        self.evidence.insert(proxies[0], evidence);
        let outcomes = [old.deployment.outcome, new.deployment.outcome];
        if outcomes.iter().any(|outcome| *outcome != Outcome::Served) {
            self.refusals.push(Refusal { proxies: proxies.to_vec(), outcomes });
            return Ok(Vec::new());
        }
        self.tried += requests.len();
        let filters = configs.iter().flat_map(|config| config.filters()).map(|(_, filter)| filter);
        let users: HashSet<_> =
            filters.filter(|filter| filter.origin.source.is_users()).map(|filter| filter.name()).collect();
        let stand_ins = old.deployment.stand_ins.into_iter().chain(new.deployment.stand_ins);
        self.stand_ins
            .extend(stand_ins.filter(|held| users.contains(held.name.as_str())).map(|held| (held.name, held.reason)));

        let seen = old.seen.into_iter().zip(new.seen).map(<[_; 2]>::from);
        let mut differing: Vec<_> =
            requests.into_iter().zip(seen).filter(|(_, [was, now])| !is_same(was, now)).collect();
        if !differing.is_empty() {
            // Percentages and rate limits make outcomes differ by chance, so each difference must come twice.
            let (old, new) = both(&Vec::from_iter(differing.iter().map(|(request, _)| request.clone()))).await?;
            let (mut again, found) = (old.seen.iter().zip(&new.seen), differing.len());
            differing.retain(|(_, [was, now])| {
                again.next().is_some_and(|(old, new)| is_same(was, old) && is_same(now, new))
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
        outcome.answered_by = outcome.answered_by.map(|name| plugin_id(&name).unwrap_or(&name).to_owned());
        (outcome, seen.is_closed)
    };
    old.as_ref().map(gist) == new.as_ref().map(gist)
}

async fn send(
    pool: &EnvoyPool,
    choice: usize,
    config: &Arc<Config>,
    trust_domain: &str,
    role: Role,
    requests: &[Request],
) -> Result<Sent> {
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
