//! The rules of one route resource, as a VirtualService's (G6).

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use chainproof_resources::{
    Destination, DirectResponse, Duration, HttpMatch, HttpRoute, Kind, Meta, Pattern, Retries, StreamRoute,
    StringMatch, Weighted,
};
use chainproof_source::Text;

use super::cluster::Cluster;
use super::flaw::Flaw;
use super::spec::{Method, Retry, RouteSpec, Rule, RuleMatch, ValueMatch};

pub(super) struct Conversion<'a> {
    pub cluster: &'a Cluster<'a>,
    pub route: &'a Arc<Meta>,
    /// Routes for a gateway need them. Those for the mesh do not.
    pub needs_grants: bool,
    /// What spoils a backend, but not the route.
    pub flaws: Vec<Flaw>,
    pub uses_inference_pool: bool,
}

impl Conversion<'_> {
    /// One for each match of each rule.
    pub(super) fn http_rules(&mut self, spec: &RouteSpec) -> Result<Vec<HttpRoute>, Flaw> {
        let is_http = self.route.kind == Kind::HttpRoute;
        // The API server gives an HTTPRoute one rule, and each of its rules one match, for every path.
        let bare_rule = [Rule::default()];
        let bare_match = [RuleMatch::default()];
        let rules = spec.rules.as_deref().unwrap_or(if is_http { &bare_rule } else { &[] });
        let mut converted = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            let action = self.action(rule, index)?;
            let matches = rule.matches.as_deref().unwrap_or(if is_http { &bare_match } else { &[] });
            let with_match = |entry| HttpRoute { r#match: vec![http_match(entry, is_http)], ..action.clone() };
            converted.extend(matches.iter().map(with_match));
            if matches.is_empty() {
                converted.push(action);
            }
        }
        Ok(converted)
    }

    fn action(&mut self, rule: &Rule, index: usize) -> Result<HttpRoute, Flaw> {
        let pointer = format!("/spec/rules/{index}");
        let mut converted = HttpRoute { name: self.rule_name(rule, index), ..HttpRoute::default() };
        for (index, filter) in rule.filters.iter().enumerate() {
            self.apply(filter, &mut converted, &format!("{pointer}/filters/{index}"))?;
        }
        let limit = |written: &Option<Duration>| written.clone().filter(|duration| !duration.is_zero());
        let whole = limit(&rule.timeouts.request);
        let per_try = limit(&rule.timeouts.backend_request);
        if let Some(retry) = &rule.retry {
            converted.timeout = whole;
            converted.retries = Some(retries(retry, per_try));
        } else {
            converted.timeout = per_try.or(whole);
        }
        converted.route = self.backends(&rule.backend_refs, &pointer)?;
        if converted.route.is_empty() && converted.redirect.is_none() {
            let lists_none = rule.backend_refs.is_empty() && self.route.kind == Kind::HttpRoute;
            let status = if lists_none { self.cluster.routing().status_without_backends } else { 500 };
            converted.direct_response = Some(DirectResponse { status, body: None });
        }
        Ok(converted)
    }

    fn rule_name(&self, rule: &Rule, index: usize) -> String {
        let Meta { name, namespace, kind, .. } = &**self.route;
        if !self.cluster.routing().rules_named_by_resource {
            return rule.name.clone().unwrap_or_else(|| format!("{namespace}.{name}.{index}"));
        }
        let kind = if *kind == Kind::GrpcRoute { "GRPC/" } else { "" };
        if *namespace == self.cluster.mesh.root_namespace {
            format!("{kind}{name}")
        } else {
            format!("{kind}{namespace}/{name}")
        }
    }

    /// The rules of a TCPRoute or a TLSRoute, with no match yet.
    pub(super) fn stream_rules(&mut self, spec: &RouteSpec) -> Result<Vec<StreamRoute>, Flaw> {
        let convert = |(index, rule): (usize, &Rule)| {
            let mut route = self.backends(&rule.backend_refs, &format!("/spec/rules/{index}"))?;
            if route.is_empty() {
                // No such cluster exists, so the connection is closed.
                let nowhere = Destination::new("internal.cluster.local".to_owned(), Some(u16::MAX));
                let destination = Destination { subset: "zero-weight".to_owned(), ..nowhere };
                route.push(Weighted { destination, ..Weighted::default() });
            }
            Ok(StreamRoute { r#match: Vec::new(), route })
        };
        spec.rules.iter().flatten().enumerate().map(convert).collect()
    }
}

fn retries(retry: &Retry, per_try_timeout: Option<Duration>) -> Retries {
    let codes: String = retry.codes.iter().map(|code| format!(",{code}")).collect();
    Retries {
        attempts: retry.attempts.unwrap_or(2),
        retry_on: Some(Text(format!("connect-failure,refused-stream,unavailable,cancelled{codes}"))),
        per_try_timeout,
        backoff: retry.backoff.clone(),
        ..Retries::default()
    }
}

fn http_match(written: &RuleMatch, is_http: bool) -> HttpMatch {
    let (uri, method) = match &written.method {
        Some(Method::Grpc { r#type, service, method }) => {
            (Some(grpc_path(r#type.as_deref(), service.as_deref(), method.as_deref())), None)
        }
        Some(Method::Http(method)) => (Some(path(written.path.as_ref())), Some(StringMatch::exact(method))),
        None => (is_http.then(|| path(written.path.as_ref())), None),
    };
    HttpMatch {
        uri,
        method,
        headers: by_name(&written.headers),
        query_params: by_name(&written.query_params),
        ..HttpMatch::default()
    }
}

fn path(written: Option<&ValueMatch>) -> StringMatch {
    let value = written.and_then(|path| path.value.as_ref()).map_or("/", |value| &value.0);
    match written.and_then(|path| path.r#type.as_deref()) {
        Some("Exact") => StringMatch::exact(value),
        Some("RegularExpression") => StringMatch::regex(value),
        _ => StringMatch::prefix(value.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(value)),
    }
}

fn grpc_path(kind: Option<&str>, service: Option<&str>, method: Option<&str>) -> StringMatch {
    match (kind == Some("RegularExpression"), service, method) {
        (false, Some(service), Some(method)) => StringMatch::exact(format!("/{service}/{method}")),
        (false, Some(service), None) => StringMatch::prefix(format!("/{service}/")),
        _ => StringMatch::regex(format!("/{}/{}", service.unwrap_or("[^/]+"), method.unwrap_or(".+"))),
    }
}

fn by_name(matches: &[ValueMatch]) -> BTreeMap<String, StringMatch> {
    let convert = |entry: &ValueMatch| {
        let value = entry.value.as_ref().map_or("", |value| &value.0);
        let is_regex = entry.r#type.as_deref() == Some("RegularExpression");
        (entry.name.clone(), if is_regex { StringMatch::regex(value) } else { StringMatch::exact(value) })
    };
    matches.iter().map(convert).collect()
}

/// Puts the most specific match first, and keeps the order of equal ones (G9).
pub(super) fn rank(rules: &mut [HttpRoute]) {
    let specificity = |entry: &HttpMatch| {
        let path = match entry.uri.as_ref().map(StringMatch::pattern) {
            Some(Pattern::Exact(path)) => (3, path.len()),
            Some(Pattern::Prefix(path)) => (2, path.len()),
            Some(Pattern::Regex(path)) => (1, path.len()),
            Some(Pattern::Present) | None => (0, 0),
        };
        (path, entry.method.is_some(), entry.headers.len(), entry.query_params.len())
    };
    rules.sort_by_cached_key(|rule| Reverse(rule.r#match.first().map(specificity)));
}
