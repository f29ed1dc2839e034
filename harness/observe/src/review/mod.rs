//! Sends the same requests through both sides of a comparison on Envoy, and keeps those whose outcome differs.
//!
//! `paths` follows the mesh's own clients, and those outside, to the pods. `lone` serves each changed proxy by itself,
//! which shows what no path does: clients that the input lacks, and whether Envoy accepts the whole config.

mod because;
mod evidence;
mod lone;
mod outranking;
mod paths;
mod splits;

use std::collections::{BTreeSet, HashMap};

use chainproof_analysis::diff::{Cause, Comparison, OldAndNew, Sides, Unjudged};
use evidence::Evidence;
pub use paths::{Effect, PathChange, PathOutcome, PathReview, Senders, Turn};
pub use splits::is_split;

use crate::error::Result;
use crate::{EnvoyPool, NewerEnvoy, Observation, Outcome, OwnEnvoy, Request};

#[derive(Default)]
pub struct Review {
    /// The versions that ran. Empty if none had to.
    pub envoys: OldAndNew<String>,
    pub newer_envoy: Option<NewerEnvoy>,
    /// The requests sent through both sides. Proxies with equal configs share theirs.
    pub tried: usize,
    pub paths: PathReview,
    /// What changes on a lone proxy, and on no path.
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
    /// What the input is silent on, and the changed requests rest on.
    pub assumed: BTreeSet<String>,
    /// Under the first of each set of equal proxies.
    evidence: HashMap<usize, Evidence>,
}

pub struct RequestChange {
    /// Indices into the comparison's proxies.
    pub proxies: Vec<usize>,
    pub request: Request,
    /// `None` where no listener takes the connection.
    pub seen: OldAndNew<Option<Observation>>,
    pub because: Vec<Cause>,
    /// The filters of the new side that did not run themselves.
    pub stand_ins: Vec<String>,
    /// Whether it breaks for a client that may exist. Where paths came to a server, they speak for its clients.
    pub is_outage: bool,
}

pub struct Refusal {
    pub proxies: Vec<usize>,
    pub outcomes: OldAndNew<Outcome>,
}

impl Refusal {
    pub fn is_new(&self) -> bool {
        self.outcomes.old == Outcome::Served
    }
}

impl RequestChange {
    pub fn effect(&self) -> Effect {
        let gets_through = |seen: &Observation| !seen.is_closed && seen.status.is_none_or(|status| status < 300);
        let is_served = self.seen.as_ref().map(|seen| seen.as_ref().is_some_and(gets_through));
        Effect::between(is_served, self.seen.new.as_ref().and_then(|seen| seen.status))
    }
}

/// Whoever turns a request away with one of these, and on whichever route, its outcome is the same.
fn is_refusal(status: Option<u16>) -> bool {
    matches!(status, Some(401 | 403))
}

/// The edits that nothing judged, each once for each reason, however many proxies it reaches.
pub fn unjudged(comparison: &Comparison, review: Option<&Review>) -> Vec<Unjudged> {
    evidence::unjudged(
        comparison,
        review.map_or(&HashMap::new(), |review| &review.evidence),
        review.map(|review| &review.paths),
    )
}

impl Review {
    /// Sends at most `limit` requests through each side. It takes two jobs of the pool.
    pub async fn of(
        pool: &EnvoyPool,
        sides: &Sides<'_>,
        own_envoys: OldAndNew<OwnEnvoy>,
        comparison: &Comparison,
        limit: usize,
    ) -> Result<Self> {
        // Both sides move, so that no difference between two Envoys passes for an effect of the edit.
        let run = async |least| {
            let choices = own_envoys.map(|own| pool.settings.pick(0, own.at_least(least)));
            Self::on(pool, sides, choices, comparison, limit).await
        };
        let (review, newer_envoy) = pool.settings.on_capable_envoy(run).await;
        Ok(Self { newer_envoy, ..review? })
    }

    /// `choices` are indices into the settings' Envoys.
    async fn on(
        pool: &EnvoyPool,
        sides: &Sides<'_>,
        choices: OldAndNew<usize>,
        comparison: &Comparison,
        limit: usize,
    ) -> Result<Self> {
        let for_lone_proxies = (comparison.alike.len() * lone::SMALLEST_SHARE).min(limit / 2);
        let paths = PathReview::of(pool, sides, choices, comparison, limit - for_lone_proxies).await?;
        let mut review = Self {
            envoys: paths.envoys.clone().map(Option::unwrap_or_default),
            tried: paths.tried,
            unstable: paths.unstable,
            paths,
            ..Self::default()
        };
        review.try_lone_proxies(pool, sides, choices, comparison, limit).await?;
        review.let_paths_outrank(comparison, sides.new.mesh);
        review.changes.sort_by_key(RequestChange::effect);
        review.assumed.extend(review.paths.gaps.assumed.iter().cloned());
        Ok(review)
    }

    pub fn differs(&self) -> bool {
        !self.paths.changes.is_empty() || !self.changes.is_empty() || self.has_new_refusal()
    }

    /// Whether Envoy serves some proxy's old config, and not its new one.
    pub fn has_new_refusal(&self) -> bool {
        self.refusals.iter().any(Refusal::is_new)
    }

    /// Whether `--strict` fails on what the requests could not show.
    pub fn has_gap(&self) -> bool {
        !(self.cut_short.is_empty() && self.paths.cut_short.is_empty() && self.caveats.is_empty())
    }
}
