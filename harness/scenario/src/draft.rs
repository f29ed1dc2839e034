//! A first scenario for a user's manifests: requests that reach their routes, and what Envoy does with each.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chainproof_analysis::predicts_rejection;
use chainproof_mesh::Proxy;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::{CodeError, EnvoyPool, Observation, Outcome, Request, derive};
use chainproof_planner::config::{Config, Connection, Dial, Tls};
use chainproof_resources::names::{HTTP_PREFIX, ROUTER, short};
use chainproof_secrets::{REDACTED, secrets};
use chainproof_source::Document;
use chainproof_xds::proto::compact;
use serde_json::{Value, json};

use crate::file::Scenario;
use crate::job::run_alone;
use crate::names::Names;
use crate::result::{RequestResult, RunResult};
use crate::subject::Subject;
use crate::writing::{Setting, written_request};

/// A first scenario is there to be read.
const MOST_REQUESTS: usize = 20;
const MOST_TRIED: usize = 500;

pub struct Draft<'a> {
    /// Where it will be written. Its `resources` are relative to that.
    path: &'a Path,
    setting: Setting<'a>,
    /// As far as the user described the connection. No request departs from that.
    asked: &'a Connection,
    config: Config,
    dial: Dial,
    names: Names,
}

impl<'a> Draft<'a> {
    /// `files` are those that the subject was read from.
    pub fn new(path: &'a Path, files: &'a [PathBuf], subject: &'a Subject, proxy: &'a Proxy) -> Result<Self> {
        let config = subject.plan(proxy)?.config;
        let dial = subject.dial(&config, proxy.role)?;
        let connection = Connection {
            port: Some(dial.destination.port()),
            protocol: Some(dial.protocol),
            host: Some(dial.host.clone()),
            ..subject.connection.clone()
        };
        let setting = Setting { files, subject, proxy, connection };
        Ok(Self { path, setting, asked: &subject.connection, names: subject.names(&config), config, dial })
    }

    /// Whether its manifests differ from the input, by the secrets that were taken out.
    pub fn has_placeholders(&self) -> bool {
        self.setting.has_placeholders()
    }

    /// Expects every filter of the user's in the planned order, which a filter that answers early will prove wrong.
    pub fn by_plan(&self) -> Value {
        let filters: Vec<_> =
            self.config.chain_of(&self.dial).into_iter().flat_map(|chain| chain.all_filters()).collect();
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
        let attempts = candidates.iter().zip(&tried.requests);
        let attempts: Vec<_> =
            attempts.map(|(request, result)| Attempt { request, seen: &result.observation }).collect();
        let chosen = choose(&attempts);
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
        let default = &self.setting.connection;
        let asked = self.asked;
        let fits = |request: &Request| {
            let derived = &request.connection;
            asked.port.is_none_or(|port| derived.port == Some(port))
                && asked.hostname().is_none_or(|host| derived.hostname() == Some(host))
                && asked.protocol.is_none_or(|protocol| derived.protocol.is_none_or(|derived| derived == protocol))
        };
        let as_asked = |mut request: Request| {
            let goes_without_saying = request.connection.port == default.port && self.dial.tls == Tls::None;
            if goes_without_saying && request.connection.tls == Some(Tls::None) {
                request.connection.tls = None;
            }
            request.connection = asked.clone().or(request.connection).or(default.clone());
            request
        };
        let derived = || derive::requests(&[&self.config], self.setting.proxy.role).filter(fits).map(as_asked);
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
        match result.error.take().and_then(Arc::into_inner) {
            Some(error) => Err(error),
            None => Ok(result),
        }
    }

    fn with(&self, key: &str, value: Value) -> Value {
        let mut scenario = self.setting.written(self.path, "My filters run in this order");
        scenario[key] = value;
        scenario
    }

    fn expectation(&self, seen: &Observation) -> Value {
        let reached: Vec<_> = seen.network.iter().chain(&seen.http).map(String::as_str).collect();
        let early_answerer = seen.answered_by().filter(|last| *last != ROUTER && !seen.http.is_empty());
        compact(json!({
            "status": seen.status,
            "closed": seen.is_closed.then_some(true),
            "order": self.order(&reached),
            "answered_by": early_answerer.map(|name| self.name(name)),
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
        let is_http_filter = full.starts_with(HTTP_PREFIX);
        if means_it(false) && (is_http_filter || means_it(true)) { short(full) } else { full }.to_owned()
    }
}

struct Attempt<'a> {
    request: &'a Request,
    seen: &'a Observation,
}

impl Attempt<'_> {
    /// Whether it went the same way as an earlier one. Routes without a name are told apart by host and path.
    fn repeats(&self, earlier: &Self) -> bool {
        let is_same_way = self.request.connection.port == earlier.request.connection.port
            && self.seen.outcome() == earlier.seen.outcome()
            && self.seen.filter_chain == earlier.seen.filter_chain
            && self.seen.http == earlier.seen.http;
        let is_below = self.request.connection.host == earlier.request.connection.host
            && self.request.path.path().starts_with(earlier.request.path.path());
        is_same_way && (is_below || !self.seen.route.is_empty())
    }

    fn is_routed(&self) -> bool {
        self.seen.status != Some(404) || !self.seen.cluster.is_empty() || !self.seen.route.is_empty()
    }

    fn gets_through(&self) -> bool {
        if self.seen.http.is_empty() {
            !self.seen.is_closed && self.seen.status.is_none()
        } else {
            self.seen.answered_by() == Some(ROUTER) && self.is_routed()
        }
    }
}

/// The simplest request that gets through to each place, and then one for each filter that turns a request away.
fn choose(attempts: &[Attempt]) -> Vec<Request> {
    let mut chosen: Vec<&Attempt> = Vec::new();
    let mut refused = Vec::new();
    let mut refusals = HashSet::new();
    for attempt in attempts {
        if attempt.gets_through() {
            if !chosen.iter().any(|earlier| attempt.repeats(earlier)) {
                chosen.push(attempt);
            }
        } else if attempt.is_routed()
            && let Some(filter) = attempt.seen.answered_by()
            && refusals.insert((filter, attempt.seen.status))
        {
            refused.push(attempt);
        }
    }
    refused.truncate(MOST_REQUESTS / 4);
    chosen.truncate(MOST_REQUESTS - refused.len());
    chosen.extend(refused);
    if chosen.is_empty() {
        chosen.extend(attempts.first());
    }
    chosen.into_iter().map(|attempt| attempt.request.clone()).collect()
}

/// A script may raise a secret and nothing else.
fn gist_of_error(error: &CodeError) -> String {
    let gist = gist(&error.message);
    if gist.is_empty() { "failed".to_owned() } else { gist }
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
