//! The filters of an HTTPRoute or a GRPCRoute (G7).

use std::collections::BTreeMap;

use chainproof_resources::{
    CorsPolicy, DerivePort, Duration, HeaderChanges, HttpRoute, Mirror, Percent, Redirect, RegexRewrite, Rewrite,
    StringMatch, UnmatchedPreflights, quote_regex,
};
use chainproof_source::Text;
use serde::Deserialize;

use super::Flaw;
use super::rules::Conversion;
use super::spec::Reference;

/// The API server lets through only the field that `type` names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    r#type: String,
    request_header_modifier: Option<HeaderModifier>,
    response_header_modifier: Option<HeaderModifier>,
    request_redirect: Option<Relocation>,
    url_rewrite: Option<Relocation>,
    request_mirror: Option<RequestMirror>,
    cors: Option<Cors>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HeaderModifier {
    set: Vec<Header>,
    add: Vec<Header>,
    remove: Vec<String>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: Text,
}

/// A redirect, or a rewrite, which has only a hostname and a path.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Relocation {
    scheme: String,
    hostname: String,
    path: PathModifier,
    port: Option<u16>,
    status_code: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PathModifier {
    r#type: String,
    replace_full_path: Option<String>,
    replace_prefix_match: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequestMirror {
    backend_ref: Reference,
    percent: Option<f64>,
    fraction: Option<Fraction>,
}

#[derive(Deserialize)]
struct Fraction {
    numerator: f64,
    denominator: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cors {
    allow_origins: Vec<String>,
    allow_methods: Vec<String>,
    allow_headers: Vec<String>,
    expose_headers: Vec<String>,
    allow_credentials: bool,
    max_age: Option<u64>,
}

impl Conversion<'_> {
    pub(super) fn apply(&mut self, filter: &Filter, rule: &mut HttpRoute, pointer: &str) -> Result<(), Flaw> {
        match filter {
            Filter { request_redirect: Some(to), .. } => rule.redirect = Some(redirect(to)),
            Filter { url_rewrite: Some(to), .. } => rule.rewrite = Some(rewrite(to)),
            Filter { cors: Some(policy), .. } => {
                rule.cors_policy = Some(cors(policy, self.cluster.routing().cors_wildcards))
            }
            Filter { request_mirror: Some(mirror), .. } => rule.mirrors.extend(self.mirror(mirror, pointer)),
            _ => return change_headers(filter, rule, pointer),
        }
        Ok(())
    }

    /// A mirror whose backend is unusable or absent is dropped.
    fn mirror(&mut self, mirror: &RequestMirror, pointer: &str) -> Option<Mirror> {
        let destination = self.destination(&mirror.backend_ref, pointer).ok().filter(|to| !to.host.is_empty())?;
        if self.cluster.mesh.store.services_by_host.get(&destination.host).is_empty() {
            self.route.left_out(pointer, "the Service (not in the input) behind a mirror");
            return None;
        }
        let fraction = mirror.fraction.as_ref().map(|part| 100.0 * part.numerator / part.denominator.unwrap_or(100.0));
        Some(Mirror { destination, percentage: fraction.or(mirror.percent).map(|value| Percent { value }) })
    }
}

/// These are the only filters that a backend can have.
pub(super) fn change_headers(filter: &Filter, rule: &mut HttpRoute, pointer: &str) -> Result<(), Flaw> {
    let headers = rule.headers.get_or_insert_default();
    match filter {
        Filter { request_header_modifier: Some(modifier), .. } => headers.request = header_changes(modifier),
        Filter { response_header_modifier: Some(modifier), .. } => headers.response = header_changes(modifier),
        _ => {
            let cause = format!("the whole route is ignored: there is no {} filter in this place (G7)", filter.r#type);
            return Err(Flaw::new(pointer, cause, "remove the filter"));
        }
    }
    Ok(())
}

fn header_changes(modifier: &HeaderModifier) -> HeaderChanges {
    // The first of a name wins.
    let by_name = |headers: &[Header]| -> BTreeMap<_, _> {
        headers.iter().rev().map(|header| (header.name.to_ascii_lowercase(), header.value.clone())).collect()
    };
    HeaderChanges { set: by_name(&modifier.set), add: by_name(&modifier.add), remove: modifier.remove.clone() }
}

impl PathModifier {
    fn full(&self) -> Option<&String> {
        self.replace_full_path.as_ref().filter(|_| self.r#type == "ReplaceFullPath")
    }

    fn prefix(&self) -> Option<&String> {
        self.replace_prefix_match.as_ref().filter(|_| self.r#type == "ReplacePrefixMatch")
    }
}

fn redirect(to: &Relocation) -> Redirect {
    let derived = if to.scheme.is_empty() { DerivePort::FromRequestPort } else { DerivePort::FromProtocolDefault };
    Redirect {
        uri: to.path.full().cloned().unwrap_or_default(),
        prefix_rewrite: to.path.prefix().cloned(),
        authority: to.hostname.clone(),
        scheme: to.scheme.clone(),
        port: to.port,
        derive_port: Some(derived),
        redirect_code: to.status_code.unwrap_or(302),
    }
}

fn rewrite(to: &Relocation) -> Rewrite {
    let uri = to.path.prefix().map(|prefix| match prefix.strip_suffix('/').unwrap_or(prefix) {
        "" => "/",
        trimmed => trimmed,
    });
    Rewrite {
        uri: uri.unwrap_or_default().to_owned(),
        authority: to.hostname.clone(),
        uri_regex_rewrite: to.path.full().map(|path| RegexRewrite { r#match: "/.*".to_owned(), rewrite: path.clone() }),
    }
}

fn cors(written: &Cors, has_wildcards: bool) -> CorsPolicy {
    let origin = |origin: &String| match origin.split_once('*').filter(|_| has_wildcards) {
        None => StringMatch::exact(origin),
        Some(("", "")) => StringMatch::regex(r"^[a-zA-Z][a-zA-Z0-9+.-]*://[^/\s?#]+$"),
        Some((start, "")) => StringMatch::prefix(start),
        Some(_) => StringMatch::regex(format!("^{}$", quote_regex(origin).replace(r"\*", ".*"))),
    };
    CorsPolicy {
        allow_origin: Vec::new(),
        allow_origins: written.allow_origins.iter().map(origin).collect(),
        allow_methods: written.allow_methods.clone(),
        allow_headers: written.allow_headers.clone(),
        expose_headers: written.expose_headers.clone(),
        max_age: Some(Duration::from_seconds(written.max_age.unwrap_or(5))),
        allow_credentials: written.allow_credentials.then_some(true),
        unmatched_preflights: if has_wildcards { UnmatchedPreflights::Ignore } else { UnmatchedPreflights::Forward },
    }
}
