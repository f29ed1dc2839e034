//! A first scenario for a user's manifests: requests that reach their routes, and what Envoy does with each.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use chainproof_analysis::predicts_rejection;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::{CodeError, EnvoyPool, Observation, Outcome, Request, derive};
use chainproof_planner::config::{Config, Connection, Dial, Tls};
use chainproof_resources::names::{ROUTER, short};
use chainproof_secrets::{REDACTED, secrets};
use chainproof_source::Document;
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

use crate::writing::{Setting, written_request};
use crate::{Names, RequestResult, RunResult, Scenario, run_alone};

/// A first scenario is there to be read.
const MOST_REQUESTS: usize = 20;
const MOST_TRIED: usize = 500;

pub struct Draft<'a> {
    /// Where it will be written. Its `resources` are relative to that.
    pub path: &'a Path,
    pub setting: Setting<'a>,
    /// As far as the user described the connection. No request departs from that.
    pub asked: &'a Connection,
    pub config: &'a Config,
    pub dial: &'a Dial,
    pub names: &'a Names,
}

impl Draft<'_> {
    /// Expects every filter of the user's in the planned order, which a filter that answers early will prove wrong.
    pub fn by_plan(&self) -> Value {
        let filters: Vec<_> =
            self.config.chain_of(self.dial).into_iter().flat_map(|chain| chain.all_filters()).collect();
        let mut discovered = filters.iter().map(|(_, filter)| filter).filter(|filter| filter.is_discovered());
        if predicts_rejection(&self.config.listeners[self.dial.listener]) {
            self.with("rejected", "terminal".into())
        } else if let Some(awaited) = discovered.find(|filter| self.config.extension(filter.name()).is_none()) {
            self.with("warming", self.name(awaited.name()).into())
        } else {
            let order = self.order(&Vec::from_iter(filters.iter().map(|(_, filter)| filter.name())));
            self.with("requests", json!([{"path": "/", "expect": {"order": order}}]))
        }
    }

    /// Tries requests on Envoy, and expects what it did with the most telling ones.
    pub async fn by_observing(&self, pool: &EnvoyPool) -> Result<Value> {
        let candidates = self.candidates();
        let tried = self.run(pool, &candidates).await?;
        match &tried.last_outcome {
            Some(Outcome::Rejected(message)) => {
                let text = if message.contains("terminal") { "terminal".to_owned() } else { gist(message) };
                return Ok(self.with("rejected", text.into()));
            }
            Some(Outcome::Warming(names)) => {
                return Ok(self.with("warming", json!(names.first().map(|name| self.name(name)))));
            }
            Some(Outcome::Served) | None => {}
        }
        let seen: Vec<_> = candidates.iter().zip(tried.requests.iter().map(|result| &result.observation)).collect();
        let chosen = choose(&seen);
        if chosen.is_empty() {
            return Ok(self.by_plan());
        }
        // A filter with state, such as a rate limit, may treat the shorter list otherwise.
        let confirmed = self.run(pool, &chosen).await?;
        let with_expectation = |(request, result): (&Request, &RequestResult)| {
            let mut written = written_request(request, &self.setting.connection);
            written["expect"] = self.expectation(&result.observation);
            written
        };
        Ok(self.with("requests", chosen.iter().zip(&confirmed.requests).map(with_expectation).collect()))
    }

    /// Those for the default connection's port come first.
    fn candidates(&self) -> Vec<Request> {
        let (default, asked) = (&self.setting.connection, self.asked);
        let fits = |request: &Request| {
            let derived = &request.connection;
            asked.port.is_none_or(|port| derived.port == Some(port))
                && asked.hostname().is_none_or(|host| derived.hostname() == Some(host))
                && asked.protocol.is_none_or(|protocol| derived.protocol.is_none_or(|derived| derived == protocol))
        };
        let as_asked = |mut request: Request| {
            let goes_without_saying = request.connection.port == default.port && self.dial.tls == Tls::None;
            request.connection.tls.take_if(|tls| *tls == Tls::None && goes_without_saying);
            request.connection = asked.clone().or(request.connection).or(default.clone());
            request
        };
        let derived = || derive::requests(&[self.config], self.setting.proxy.role).filter(fits).map(as_asked);
        let is_near = |request: &Request| request.connection.port == default.port;
        let by_port = derived().filter(is_near).chain(derived().filter(|request| !is_near(request)));
        let fit_to_commit = by_port.filter_map(|request| self.setting.without_secrets(&request));
        fit_to_commit.take(MOST_TRIED).chain([Request::new(default.clone())]).collect()
    }

    /// Through the scenario runner itself, so that `run` will see the same.
    async fn run(&self, pool: &EnvoyPool, requests: &[Request]) -> Result<RunResult> {
        let with_placeholder = |request| {
            let mut written = written_request(request, &self.setting.connection);
            written["expect"] = json!({"closed": false});
            written
        };
        let value = self.with("requests", requests.iter().map(with_placeholder).collect());
        let scenario = Scenario::from_document(self.path, Document::generated(&self.path.to_string_lossy(), value))?;
        let mut results = run_alone(pool, 0, scenario).await;
        let mut result = results.pop().ok_or_else(|| Error::usage("the draft names no dialect"))?;
        result.error.take().and_then(Arc::into_inner).map_or(Ok(result), Err)
    }

    fn with(&self, key: &str, value: Value) -> Value {
        let mut scenario = self.setting.written(self.path, "My filters run in this order");
        scenario[key] = value;
        scenario
    }

    fn expectation(&self, seen: &Observation) -> Value {
        let reached: Vec<_> = seen.network.iter().chain(&seen.http).map(String::as_str).collect();
        compact(json!({
            "status": seen.status,
            "closed": seen.is_closed.then_some(true),
            "order": self.order(&reached),
            "answered_by": seen.answered_by().filter(|last| *last != ROUTER && !seen.http.is_empty()).map(|last| self.name(last)),
            "route": Some(&seen.route).filter(|route| !route.is_empty()),
            "errors": Vec::from_iter(seen.code_errors.iter().map(gist_of_error)),
        }))
    }

    /// The user's own filters among these, and the last of all.
    fn order(&self, filters: &[&str]) -> Vec<String> {
        let Some((last, others)) = filters.split_last() else { return Vec::new() };
        let users = self.config.filters().filter(|(_, filter)| filter.origin.source.is_users());
        let users: HashSet<_> = users.map(|(_, filter)| filter.name()).collect();
        others.iter().filter(|name| users.contains(*name)).chain([last]).map(|name| self.name(name)).collect()
    }

    /// The short name, where that means the same on an HTTP and on a TCP chain.
    fn name(&self, full: &str) -> String {
        let means_it = |is_tcp| self.names.resolve(short(full), is_tcp).is_ok_and(|meant| meant == full);
        let is_http_filter = full.starts_with(chainproof_resources::names::HTTP_PREFIX);
        if means_it(false) && (is_http_filter || means_it(true)) { short(full) } else { full }.to_owned()
    }
}

type Tried<'a> = (&'a Request, &'a Observation);

/// Whether a request went the same way as an earlier one. Routes without a name are told apart by host and path.
fn repeats((request, seen): &Tried, (earlier, seen_earlier): &Tried) -> bool {
    let is_same_way = request.connection.port == earlier.connection.port
        && seen.outcome() == seen_earlier.outcome()
        && (&seen.filter_chain, &seen.http) == (&seen_earlier.filter_chain, &seen_earlier.http);
    let is_below =
        request.connection.host == earlier.connection.host && request.path.path().starts_with(earlier.path.path());
    is_same_way && (is_below || !seen.route.is_empty())
}

/// The simplest request that gets through to each place, and then one for each filter that turns a request away.
fn choose(tried: &[Tried]) -> Vec<Request> {
    let is_routed = |seen: &Observation| seen.status != Some(404) || !seen.cluster.is_empty() || !seen.route.is_empty();
    let gets_through = |seen: &Observation| match seen.http.last() {
        Some(_) => seen.answered_by() == Some(ROUTER) && is_routed(seen),
        None => !seen.is_closed && seen.status.is_none(),
    };
    let mut through: Vec<&Tried> = Vec::new();
    for candidate in tried.iter().filter(|(_, seen)| gets_through(seen)) {
        if !through.iter().any(|earlier| repeats(candidate, earlier)) {
            through.push(candidate);
        }
    }
    let mut refusers = HashSet::new();
    let refused = tried.iter().filter(|(_, seen)| {
        let last = seen.answered_by();
        !gets_through(seen) && is_routed(seen) && last.is_some() && refusers.insert((last, seen.status))
    });
    let refused: Vec<_> = refused.take(MOST_REQUESTS / 4).collect();
    let mut chosen: Vec<_> = through.into_iter().take(MOST_REQUESTS - refused.len()).chain(refused).collect();
    chosen.extend(tried.first().filter(|_| chosen.is_empty()));
    chosen.into_iter().map(|(request, _)| (*request).clone()).collect()
}

/// A script may raise a secret and nothing else.
fn gist_of_error(error: &CodeError) -> String {
    Some(gist(&error.message)).filter(|gist| !gist.is_empty()).unwrap_or_else(|| "failed".to_owned())
}

/// A part of one of Envoy's messages that is the same in every run: the start of its innermost cause, short
/// of any secret.
fn gist(message: &str) -> String {
    let message = secrets().hide(message);
    let line = message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let mut parts = line.rsplit(": ").flat_map(|part| part.rsplit(REDACTED)).map(str::trim);
    let cause = parts.find(|part| part.len() > 15).or_else(|| line.split(REDACTED).max_by_key(|part| part.len()));
    cause.unwrap_or_default().trim().chars().take(60).collect()
}
