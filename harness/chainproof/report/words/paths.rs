//! The paths whose outcome changes, and the changes to who gets in that no proxy's config has.

use chainproof_analysis::diff::{Admission, Aspect, Cause, OldAndNew, gather};
use chainproof_observe::derive::ANY_HOST;
use chainproof_observe::review::{Effect, PathChange, PathOutcome, Senders};
use chainproof_text::plural;
use itertools::Itertools;

use super::changes;
use super::diff::DiffReport;
use super::requests::RequestWords;

pub const ADMISSIONS: &str = "Who gets in, beside the proxies";

/// The requests between two ends that change in the same way, for the same reason.
pub struct PathRow {
    pub effect: Effect,
    pub from: String,
    pub to: String,
    pub examples: Vec<RequestWords>,
    /// How many more there are, in words.
    pub more: String,
    pub before: String,
    pub after: String,
    /// Why the first example is stopped, on the side that stops it.
    pub why: String,
    pub because: String,
    pub causes: Vec<Cause>,
}

pub struct AdmissionRow {
    pub workloads: String,
    pub subject: &'static str,
    pub before: String,
    pub after: String,
    pub because: String,
}

impl DiffReport<'_> {
    /// Those that open, then those that break, then the others.
    pub fn path_rows(&self) -> Vec<PathRow> {
        let changes = self.review.into_iter().flat_map(|review| &review.paths.changes);
        let keyed = changes.map(|change| {
            let outcomes = change.outcomes.as_ref().map(|outcome| outcome_words(outcome, change));
            ((change.effect, destination(change), outcomes, &change.because), change)
        });
        let mut rows = Vec::new();
        for ((effect, to, OldAndNew { old: before, new: after }, causes), alike) in gather(keyed) {
            let by_request = gather(alike.into_iter().map(|change| (RequestWords::on_path(change), change)));
            let by_clients =
                by_request.into_iter().map(|(request, changes)| (clients(&changes), (request, changes[0])));
            for (from, requests) in gather(by_clients) {
                let (examples, more) = RequestWords::examples(requests.iter().map(|(request, _)| request).collect());
                let (_, first) = requests[0];
                rows.push(PathRow {
                    effect,
                    from,
                    to: to.clone(),
                    examples,
                    more,
                    before: before.clone(),
                    after: after.clone(),
                    why: first.why().unwrap_or_default().to_owned(),
                    because: changes::causes(causes),
                    causes: causes.clone(),
                });
            }
        }
        rows
    }

    /// Such as `1 path opens and 2 break`. `None` if no path changes.
    pub(super) fn path_headline(&self) -> Option<String> {
        let changes = &self.review?.paths.changes;
        let ends = changes.iter().flat_map(|change| {
            let to = (&change.url.host, change.url.port());
            change.clients.iter().map(move |client| (change.effect, client, to))
        });
        let counts = ends.unique().map(|(effect, ..)| effect).dedup_with_count().enumerate();
        let mut parts = counts
            .map(|(place, (count, effect))| {
                let subject = if place == 0 { plural(count, "path") } else { count.to_string() };
                let verb = effect.to_string();
                format!("{subject} {}", if count == 1 { &verb } else { verb.trim_end_matches('s') })
            })
            .collect_vec();
        let last = parts.pop()?;
        Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
    }

    pub fn admission_rows(&self) -> Vec<AdmissionRow> {
        let row = |Admission { workloads, change }: &Admission| AdmissionRow {
            workloads: changes::some_of(workloads.clone()),
            subject: match change.aspect {
                Aspect::Allowed => "whom ztunnel allows",
                Aspect::Denied => "whom ztunnel denies",
                Aspect::StrictPorts => "where ztunnel refuses plain text",
                Aspect::Dataplane => "what handles its traffic",
                Aspect::Waypoint => "its waypoint",
                Aspect::Identity => "its service account, which a policy asks for",
            },
            before: change.before.clone(),
            after: change.after.clone(),
            because: changes::causes(&change.because),
        };
        self.comparison.admissions.iter().map(row).collect()
    }
}

impl PathRow {
    /// Such as `before: shop/cart refuses it`. Empty if neither side stops the request.
    pub fn reason(&self) -> String {
        match self.effect {
            _ if self.why.is_empty() => String::new(),
            Effect::Opens => format!("before: {}", self.why),
            Effect::Breaks => format!("now: {}", self.why),
            Effect::Changes => self.why.clone(),
        }
    }
}

fn clients(changes: &[&PathChange]) -> String {
    if changes.iter().any(|change| change.senders == Senders::Everyone) {
        return "anyone in the mesh".to_owned();
    }
    changes::some_of(changes.iter().flat_map(|change| &change.clients).sorted().dedup().cloned().collect())
}

/// A Service goes by its namespace and its name.
fn destination(change: &PathChange) -> String {
    let port = change.url.port();
    match change.url.host.splitn(4, '.').collect_vec()[..] {
        [name, namespace, "svc", _] => format!("{namespace}/{name}:{port}"),
        _ if change.url.host == ANY_HOST => format!("any host on port {port}"),
        _ => format!("{}:{port}", change.url.host),
    }
}

/// The server is named where it is the news.
fn outcome_words(outcome: &PathOutcome, change: &PathChange) -> String {
    let result = match outcome.at_turn.status {
        Some(status) => status.to_string(),
        None if outcome.reached => "connected".to_owned(),
        None if outcome.stopped_by.is_some() => "closed".to_owned(),
        None => "no connection".to_owned(),
    };
    match (&outcome.stopped_by, outcome.stopped_as, &outcome.served_by) {
        (Some(proxy), Some(role), _) => format!("{result} at {proxy} ({role})"),
        (.., Some(server)) if change.effect == Effect::Changes => format!("{result} from {server}"),
        _ => result,
    }
}
