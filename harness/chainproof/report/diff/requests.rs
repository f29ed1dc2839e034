//! The requests whose outcome changes, in the words that every format uses.

use chainproof_analysis::diff::gather;
use chainproof_observe::review::{RequestChange, Review};
use chainproof_observe::{Observation, Request};
use chainproof_planner::config::Wire;
use chainproof_resources::names::{ROUTER, TCP_PROXY, short};
use chainproof_text::plural;
use itertools::join;
use serde_json::{Value, json};

use super::{DiffReport, words};

/// Of the requests that change in one way, this many are spelt out.
const EXAMPLES: usize = 3;

/// The requests that change in the same way, for the same reason.
pub struct Row {
    pub proxies: String,
    /// Each as its method and target, and the rest.
    pub examples: Vec<(String, String)>,
    /// How many more there are, in words.
    pub more: String,
    pub before: String,
    pub after: String,
    pub because: String,
    pub opens: bool,
}

impl DiffReport<'_> {
    pub(super) fn request_rows(&self) -> Vec<Row> {
        let Some(review) = self.review else { return Vec::new() };
        let refused = review.refusals.iter().filter(|refusal| refusal.is_new()).map(|refusal| {
            let detail = refusal.outcomes[1].detail();
            Row {
                proxies: self.names(refusal.proxies.iter().copied()),
                examples: Vec::new(),
                more: "the whole config".to_owned(),
                before: "served".to_owned(),
                after: format!("{}: {}", refusal.outcomes[1].word(), detail.unwrap_or_default()),
                because: String::new(),
                opens: true,
            }
        });
        let by_effect = gather(review.changes.iter().map(|change| ((outcomes(change), &change.because), change)));
        let rows = by_effect.into_iter().flat_map(|((outcomes, because), changes)| {
            let by_request = gather(changes.iter().map(|change| (describe_request(&change.request), &change.proxies)));
            let by_proxies = gather(by_request.into_iter().map(|(request, proxies)| (proxies, request)));
            let opens = changes[0].opens();
            by_proxies.into_iter().map(move |(proxies, requests)| {
                // Other targets tell a reader more than other callers of the same one.
                let by_target = gather(requests.iter().map(|request| (&request.0, request)));
                let examples: Vec<_> = by_target.iter().take(EXAMPLES).map(|(_, callers)| callers[0].clone()).collect();
                let more = Some(requests.len() - examples.len()).filter(|&more| more > 0);
                Row {
                    proxies: self.names(proxies.into_iter().flatten().copied()),
                    examples,
                    more: more.map(|more| format!("and {more} more like it")).unwrap_or_default(),
                    before: outcomes[0].clone(),
                    after: outcomes[1].clone(),
                    because: words::some_of(because.iter().map(words::cause).collect()),
                    opens,
                }
            })
        });
        refused.chain(rows).collect()
    }

    fn names(&self, proxies: impl Iterator<Item = usize>) -> String {
        words::some_of(proxies.map(|index| words::proxy(&self.comparison.proxies[index])).collect())
    }

    /// Such as `2 requests change outcome, on 1 of 42 proxies (120 tried on Envoy 1.38.2)`.
    pub(super) fn request_headline(&self) -> Option<String> {
        let review = self.review?;
        let refused: Vec<_> =
            review.refusals.iter().filter(|refusal| refusal.is_new()).flat_map(|refusal| &refusal.proxies).collect();
        let changed = self.comparison.count(review.changes.iter().flat_map(|change| &change.proxies).copied());
        let verdict = match (review.changes.len(), self.unjudged_headline()) {
            (0, Some(unjudged)) => format!("{unjudged}, so requests may change outcome"),
            (0, None) if review.breaks() => "Its requests could not be compared".to_owned(),
            (0, None) => "No request changes outcome".to_owned(),
            (1, _) => format!("1 request changes outcome, {}", self.extent(changed)),
            (count, _) => format!("{count} requests change outcome, {}", self.extent(changed)),
        };
        let on_envoy = match &review.envoys {
            [_, after] if after.is_empty() => String::new(),
            [before, after] if before == after => format!(" on Envoy {after}"),
            [before, after] => format!(" on Envoy {before} before and {after} after"),
        };
        let broken = match self.comparison.count(refused.into_iter().copied()) {
            0 => String::new(),
            count => format!("Envoy does not serve the new config {}. ", self.extent(count)),
        };
        Some(format!("{broken}{verdict} ({} tried{on_envoy})", review.tried))
    }

    /// What the requests could not show.
    pub(super) fn request_caveats(&self, review: &Review) -> Vec<String> {
        let by_reason = gather(review.stand_ins.iter().map(|(name, reason)| (reason, short(name).to_owned())));
        let stood_in =
            by_reason.into_iter().map(|(reason, names)| format!("{} did not run: {reason}", words::some_of(names)));
        let unserved = review.refusals.iter().filter(|refusal| !refusal.is_new()).map(|refusal| {
            let [before, after] = refusal.outcomes.each_ref().map(|outcome| outcome.word());
            format!("{}: the config is {before} before and {after} after", self.names(refusal.proxies.iter().copied()))
        });
        let cut_short = (!review.cut_short.is_empty()).then(|| {
            format!("{}: more requests than --max-requests allows", self.names(review.cut_short.iter().copied()))
        });
        let unstable = (review.unstable > 0).then(|| {
            format!("{} differed only once in two tries, as under a rate limit", plural(review.unstable, "request"))
        });
        stood_in.chain(unserved).chain(cut_short).chain(unstable).chain(review.caveats.iter().cloned()).collect()
    }

    pub(super) fn add_requests(&self, review: &Review, json: &mut Value) {
        let pair = |index: &usize| &self.comparison.proxies[*index];
        let requests = review.changes.iter().flat_map(|change| {
            let [before, after] =
                change.seen.each_ref().map(|seen| seen.as_ref().map(Observation::outcome).unwrap_or_default());
            let request = chainproof_scenario::writing::written_request(&change.request, &Default::default());
            change.proxies.iter().map(pair).map(move |pair| {
                json!({
                    "proxy": pair.latest.to_string(), "workload": pair.workload, "request": request,
                    "before": before, "after": after, "because": change.because,
                })
            })
        });
        let refused =
            review.refusals.iter().flat_map(|refusal| refusal.proxies.iter().map(move |index| (refusal, pair(index))));
        let refused = refused.map(|(refusal, pair)| {
            let [before, after] = &refusal.outcomes;
            let detail = after.detail().or(before.detail());
            json!({"proxy": pair.latest.to_string(), "before": before.word(), "after": after.word(), "detail": detail})
        });
        json["requests"] = requests.collect();
        let [envoy_before, envoy] = &review.envoys;
        json["observed"] = json!({
            "envoy": envoy, "envoy_before": envoy_before,
            "tried": review.tried, "not_served": Value::from_iter(refused), "caveats": self.request_caveats(review),
        });
    }
}

/// Its method and target, and who sends it.
pub fn describe_request(request: &Request) -> (String, String) {
    let connection = &request.connection;
    let host = connection.host.as_deref().filter(|host| *host != chainproof_observe::derive::ANY_HOST);
    let port = connection.port.unwrap_or_default();
    let place = host.map_or(format!("port {port}"), |host| format!("{host}:{port}"));
    let headers = request.headers.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap_or_default()));
    let client = Some(connection.from.to_string()).filter(|from| !from.is_empty()).map(|from| format!("from {from}"));
    let token = request.token.as_ref().map(|token| {
        let named = [("iss", &token.issuer), ("sub", &token.subject)].into_iter();
        let named = named.filter_map(|(claim, value)| Some(format!("{claim} {}", value.as_ref()?)));
        let others = token
            .claims
            .iter()
            .map(|(claim, value)| format!("{claim} {}", value.as_str().map_or(value.to_string(), str::to_owned)));
        format!("token ({})", join(named.chain(others), ", "))
    });
    let is_tcp = connection.protocol == Some(Wire::Tcp);
    let token = token.or_else(|| (!is_tcp).then(|| "no token".to_owned()));
    let target = if is_tcp { "TCP".to_owned() } else { format!("{} {}", request.method, request.path.as_str()) };
    (target, join([format!("on {place}")].into_iter().chain(headers).chain(client).chain(token), ", "))
}

/// The route and the cluster are named where they are the news.
fn outcomes(change: &RequestChange) -> [String; 2] {
    let [old, new] = change.seen.each_ref().map(Option::as_ref);
    let reaches_router =
        |seen: &&Observation| seen.answered_by().is_some_and(|name| [ROUTER, TCP_PROXY].contains(&name));
    let both = old.zip(new).filter(|(old, new)| reaches_router(old) == reaches_router(new));
    let (route_differs, cluster_differs) =
        both.map_or((false, false), |(old, new)| (old.route != new.route, old.cluster != new.cluster));
    [old, new].map(|seen| {
        let Some(seen) = seen else { return "no listener".to_owned() };
        let mut words = seen
            .status
            .map_or(if seen.is_closed { "closed" } else { "connected" }.to_owned(), |status| status.to_string());
        if let Some(name) = seen.answered_by().filter(|_| !reaches_router(&seen)) {
            words +=
                &format!(" by `{}`", words::with_action(short(name), seen.rbac_action().map(|action| action.word())));
        }
        if route_differs && !seen.route.is_empty() {
            words += &format!(" on route `{}`", seen.route);
        }
        if cluster_differs && !seen.cluster.is_empty() {
            words += &format!(" to `{}`", seen.cluster);
        }
        words
    })
}
