//! The requests whose outcome changes, in the words that every format uses.

use std::fmt;

use chainproof_analysis::diff::{Cause, OldAndNew, gather};
use chainproof_observe::derive::ANY_HOST;
use chainproof_observe::path::Scheme;
use chainproof_observe::review::{Effect, PathChange, Refusal, RequestChange, Review};
use chainproof_observe::{Observation, Request, Token};
use chainproof_planner::config::Wire;
use chainproof_resources::names::{ROUTER, TCP_PROXY, short};
use chainproof_text::plural;
use itertools::{Itertools, join};

use super::changes;
use super::diff::DiffReport;
use super::values::Edited;

/// Of the requests that change in one way, this many are spelt out.
const EXAMPLES: usize = 3;

/// The requests that change in the same way, for the same reason.
pub struct Row {
    pub proxies: String,
    pub examples: Vec<RequestWords>,
    /// How many more there are, in words.
    pub more: String,
    pub before: String,
    pub after: String,
    pub because: String,
    pub causes: Vec<Cause>,
    pub opens: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RequestWords {
    /// Its method and path.
    pub target: String,
    /// Where it goes, and who sends it.
    pub caller: String,
}

impl DiffReport<'_> {
    pub fn request_rows(&self) -> Vec<Row> {
        let Some(review) = self.review else { return Vec::new() };
        let refusals = review.refusals.iter().filter(|refusal| refusal.is_new());
        let mut rows: Vec<_> = refusals.map(|refusal| self.refusal_row(refusal)).collect();

        let by_effect = gather(review.changes.iter().map(|change| ((outcomes(change), &change.because), change)));
        for ((outcomes, because), alike) in by_effect {
            let by_request = gather(alike.iter().map(|change| (RequestWords::of(&change.request), &change.proxies)));
            for (proxies, requests) in gather(by_request.into_iter().map(|(request, proxies)| (proxies, request))) {
                let (examples, more) = RequestWords::examples(requests.iter().collect());
                rows.push(Row {
                    proxies: self.names(proxies.into_iter().flatten().copied()),
                    examples,
                    more,
                    before: outcomes.before.clone(),
                    after: outcomes.after.clone(),
                    because: changes::causes(because),
                    causes: because.clone(),
                    opens: alike[0].effect() == Effect::Opens,
                });
            }
        }
        rows
    }

    fn refusal_row(&self, refusal: &Refusal) -> Row {
        let after = &refusal.outcomes.new;
        Row {
            proxies: self.names(refusal.proxies.iter().copied()),
            examples: Vec::new(),
            more: "the whole config".to_owned(),
            before: "served".to_owned(),
            after: format!("{}: {}", after.word(), after.detail().unwrap_or_default()),
            because: String::new(),
            causes: Vec::new(),
            opens: true,
        }
    }

    fn names(&self, proxies: impl Iterator<Item = usize>) -> String {
        changes::some_of(proxies.map(|index| changes::proxy(&self.comparison.proxies[index])).collect())
    }

    /// Such as `2 requests change outcome, on 1 of 42 proxies (120 tried on Envoy 1.38.2)`.
    pub fn request_headline(&self) -> Option<String> {
        let review = self.review?;
        let refused: Vec<_> =
            review.refusals.iter().filter(|refusal| refusal.is_new()).flat_map(|refusal| &refusal.proxies).collect();
        let changed = self.comparison.count(review.changes.iter().flat_map(|change| &change.proxies).copied());
        let verdict = match (review.changes.len(), self.unjudged_headline()) {
            (0, Some(unjudged)) => format!("{unjudged}, so requests may change outcome"),
            (0, None) if review.has_new_refusal() => "Its requests could not be compared".to_owned(),
            (0, None) if !self.comparison.admissions.is_empty() => {
                "No request of the input's own clients changes outcome".to_owned()
            }
            (0, None) => "No request changes outcome".to_owned(),
            (1, _) => format!("1 request changes outcome, {}", self.extent(changed)),
            (count, _) => format!("{count} requests change outcome, {}", self.extent(changed)),
        };
        let verdict = match self.path_headline() {
            Some(paths) if review.changes.is_empty() => paths,
            Some(paths) => format!("{paths}. Beside those, {verdict}"),
            None => verdict,
        };
        // It may be the only reason why the gate fails.
        let verdict = match self.unjudged_headline() {
            Some(unjudged) if !verdict.contains(&unjudged) => format!("{verdict}, and {unjudged}"),
            _ => verdict,
        };
        let on_envoy = match &review.envoys {
            OldAndNew { old, new } if old.is_empty() && new.is_empty() => String::new(),
            OldAndNew { old, new } if old == new || old.is_empty() => format!(" on Envoy {new}"),
            OldAndNew { old, new } if new.is_empty() => format!(" on Envoy {old}"),
            OldAndNew { old, new } => format!(" on Envoy {old} before and {new} after"),
        };
        let broken = match self.comparison.count(refused.into_iter().copied()) {
            0 => String::new(),
            count => format!("Envoy does not serve the new config {}. ", self.extent(count)),
        };
        Some(format!("{broken}{verdict} ({} tried{on_envoy})", review.tried))
    }

    /// What the requests could not show.
    pub fn request_caveats(&self, review: &Review) -> Vec<String> {
        let mut caveats = Vec::new();
        for (reason, names) in gather(review.stand_ins.iter().map(|(name, reason)| (reason, short(name).to_owned()))) {
            caveats.push(format!("{} did not run: {reason}", changes::some_of(names)));
        }
        for refusal in review.refusals.iter().filter(|refusal| !refusal.is_new()) {
            let proxies = self.names(refusal.proxies.iter().copied());
            let OldAndNew { old: before, new: after } = &refusal.outcomes;
            caveats.push(format!("{proxies}: the config is {} before and {} after", before.word(), after.word()));
        }
        if !review.cut_short.is_empty() {
            let proxies = self.names(review.cut_short.iter().copied());
            caveats.push(format!("{proxies}: more requests than --max-requests allows"));
        }
        if !review.paths.cut_short.is_empty() {
            let hosts = changes::some_of(review.paths.cut_short.iter().cloned().collect());
            caveats.push(format!("the paths to {hosts}: more requests than --max-requests allows"));
        }
        if review.unstable > 0 {
            let requests = plural(review.unstable, "request");
            caveats.push(format!("{requests} differed only once in two tries, as under a rate limit"));
        }
        caveats.extend(review.caveats.iter().cloned());
        caveats
    }
}

impl RequestWords {
    /// A few of them, and how many more there are in words.
    pub(super) fn examples(requests: Vec<&Self>) -> (Vec<Self>, String) {
        // Other targets tell a reader more than other callers of the same one.
        let examples = requests.iter().unique_by(|request| &request.target).take(EXAMPLES);
        let examples: Vec<_> = examples.map(|&request| request.clone()).collect();
        let more = requests.len() - examples.len();
        (examples, if more > 0 { format!("and {more} more like it") } else { String::new() })
    }

    /// Its row says who sends it, and to where.
    pub(super) fn on_path(change: &PathChange) -> Self {
        let request = &change.request;
        let token = request.token.as_ref().map(|token| format!("token ({})", claims(token)));
        let parts = headers(request).chain(token).join(", ");
        let caller = if parts.is_empty() { parts } else { format!("with {parts}") };
        Self { target: target(request, change.url.scheme == Scheme::Tcp), caller }
    }

    pub fn of(request: &Request) -> Self {
        let connection = &request.connection;
        let port = connection.port.unwrap_or_default();
        let mut parts = vec![match connection.host.as_deref() {
            None | Some(ANY_HOST) => format!("on port {port}"),
            Some(host) => format!("on {host}:{port}"),
        }];
        parts.extend(headers(request));
        let client = connection.from.to_string();
        if !client.is_empty() {
            parts.push(format!("from {client}"));
        }
        let is_tcp = connection.protocol == Some(Wire::Tcp);
        if let Some(token) = &request.token {
            parts.push(format!("token ({})", claims(token)));
        } else if !is_tcp {
            parts.push("no token".to_owned());
        }
        Self { target: target(request, is_tcp), caller: parts.join(", ") }
    }
}

impl fmt::Display for RequestWords {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(format!("{} {}", self.target, self.caller).trim_end())
    }
}

fn target(request: &Request, is_tcp: bool) -> String {
    if is_tcp { "TCP".to_owned() } else { format!("{} {}", request.method, request.path.as_str()) }
}

fn headers(request: &Request) -> impl Iterator<Item = String> {
    request.headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap_or_default()))
}

fn claims(token: &Token) -> String {
    let issuer = token.issuer.iter().map(|issuer| format!("iss {issuer}"));
    let subject = token.subject.iter().map(|subject| format!("sub {subject}"));
    let others = token.claims.iter().map(|(claim, value)| match value.as_str() {
        Some(text) => format!("{claim} {text}"),
        None => format!("{claim} {value}"),
    });
    join(issuer.chain(subject).chain(others), ", ")
}

fn outcomes(change: &RequestChange) -> Edited<String> {
    let OldAndNew { old: before, new: after } = &change.seen;
    Edited { before: outcome(before.as_ref(), after.as_ref()), after: outcome(after.as_ref(), before.as_ref()) }
}

/// The route and the cluster are named where they are the news: where the other side got as far, and had others.
fn outcome(seen: Option<&Observation>, other_side: Option<&Observation>) -> String {
    let Some(seen) = seen else { return "no listener".to_owned() };
    let mut words = match seen.status {
        Some(status) => status.to_string(),
        None if seen.is_closed => "closed".to_owned(),
        None => "connected".to_owned(),
    };
    if let Some(name) = seen.answered_by()
        && !reaches_router(seen)
    {
        let action = seen.rbac_action().map(|action| action.word());
        words += &format!(" by `{}`", changes::with_action(short(name), action));
    }
    if let Some(other) = other_side
        && reaches_router(other) == reaches_router(seen)
    {
        if seen.route != other.route && !seen.route.is_empty() {
            words += &format!(" on route `{}`", seen.route);
        }
        if seen.cluster != other.cluster && !seen.cluster.is_empty() {
            words += &format!(" to `{}`", seen.cluster);
        }
    }
    words
}

fn reaches_router(seen: &Observation) -> bool {
    seen.answered_by().is_some_and(|name| [ROUTER, TCP_PROXY].contains(&name))
}
