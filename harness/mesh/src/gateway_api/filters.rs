//! The filters of an HTTPRoute or a GRPCRoute (G7).

use std::collections::BTreeMap;

use chainproof_resources::{
    CorsPolicy, DerivePort, Duration, HeaderChanges, HttpRoute, Mirror, Percent, Redirect, RegexRewrite, Rewrite,
    StringMatch, UnmatchedPreflights, quote_regex,
};

use super::flaw::Flaw;
use super::rules::Conversion;
use super::spec::{Cors, Filter, Header, HeaderModifier, Relocation, RequestMirror};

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
    let origin = |origin: &String| match origin.split_once('*') {
        _ if !has_wildcards => StringMatch::exact(origin),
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
