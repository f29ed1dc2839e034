//! What a route does with a request: forwards, redirects or answers it, and changes its headers (R6 to R8).

use chainproof_resources::{
    DerivePort, Destination, DirectResponse, Duration, Headers, HttpRoute, Redirect, Rewrite, Semantics, Weighted,
    quote_regex,
};
use chainproof_xds::proto::{compact, text};
use serde_json::{Value, json};

use super::policies::Stickiness;
use super::{RouteScope, affinity, cluster_of, policies};
use crate::generate::manager;

pub fn add(route: &mut Value, rule: &HttpRoute, semantics: Semantics, scope: &RouteScope) {
    let authority = rule.headers.as_ref().and_then(|headers| change_headers(route, headers));
    match (&rule.redirect, &rule.direct_response) {
        (Some(to), _) => {
            if let Some(action) = redirect(to, scope) {
                route["redirect"] = action;
            }
        }
        (None, Some(response)) => route["direct_response"] = direct_response(response),
        (None, None) => route["route"] = forward(route, rule, authority, semantics, scope),
    }
}

/// The headers of a sole destination go on `route`.
fn forward(
    route: &mut Value,
    rule: &HttpRoute,
    set_host: Option<&str>,
    semantics: Semantics,
    scope: &RouteScope,
) -> Value {
    let rewritten = rule.rewrite.as_ref().map(|rewrite| rewrite.authority.as_str()).filter(|host| !host.is_empty());
    let mut authority = rewritten.or(set_host);
    let mut action = match &rule.route[..] {
        [only] => {
            authority = authority.or(only.headers.as_ref().and_then(|headers| change_headers(route, headers)));
            json!({"cluster": cluster_of(&only.destination, scope.cluster)})
        }
        several => {
            let clusters = several.iter().filter(|to| to.weight > 0).map(|to| weighted_cluster(to, scope));
            json!({"weighted_clusters": compact(json!({"clusters": Vec::from_iter(clusters)}))})
        }
    };
    if semantics == Semantics::GatewayApi {
        action["cluster_not_found_response_code"] = "INTERNAL_SERVER_ERROR".into();
    }
    if let Some((field, value)) = rule.rewrite.as_ref().and_then(|to| rewrite_path(to, &route["match"], semantics)) {
        action[field] = value;
    }
    let timeout = rule.timeout.as_ref().map_or("0s", Duration::as_str);
    let retries = rule.retries.as_ref().or(scope.selection.mesh.config.default_http_retry_policy.as_ref());
    action["host_rewrite_literal"] = authority.into();
    action["timeout"] = timeout.into();
    action["max_grpc_timeout"] = timeout.into();
    let hashes: Vec<_> =
        affinity::used_destinations(rule).filter_map(|to| affinity::for_destination(scope.selection, to)).collect();
    let stickiness = if rule.route.len() == 1 && !hashes.is_empty() { Stickiness::Hashed } else { Stickiness::None };
    action["hash_policy"] = hashes.into_iter().filter_map(affinity::hash_policy).collect();
    action["retry_policy"] = policies::retry(retries, stickiness).into();
    action["append_x_forwarded_host"] = (rule.rewrite.is_some() && manager::forwards_host(scope.selection)).into();
    action["request_mirror_policies"] = mirrors(rule, scope).into();
    compact(action)
}

fn weighted_cluster(to: &Weighted, scope: &RouteScope) -> Value {
    let mut cluster = json!({"name": cluster_of(&to.destination, scope.cluster), "weight": to.weight});
    if let Some(authority) = to.headers.as_ref().and_then(|headers| change_headers(&mut cluster, headers)) {
        cluster["host_rewrite_literal"] = authority.into();
    }
    cluster
}

fn rewrite_path(to: &Rewrite, matches: &Value, semantics: Semantics) -> Option<(&'static str, Value)> {
    let by_regex = |regex: &str, substitution: &str| {
        ("regex_rewrite", compact(json!({"pattern": {"regex": regex}, "substitution": substitution})))
    };
    match (&to.uri_regex_rewrite, to.uri.as_str()) {
        (Some(rewrite), _) => Some(by_regex(&rewrite.r#match, &rewrite.rewrite)),
        (None, "") => None,
        // Replacing the prefix with a slash would leave two.
        (None, "/") if semantics == Semantics::GatewayApi => {
            Some(by_regex(&format!("^{}(/?)(.*)", quote_regex(text(&matches["path_separated_prefix"]))), r"/\2"))
        }
        (None, prefix) => Some(("prefix_rewrite", prefix.into())),
    }
}

fn mirrors(rule: &HttpRoute, scope: &RouteScope) -> Vec<Value> {
    let keeps_host = scope.selection.dialect().routing.mirrors_keep_host;
    let mut mirrors = Vec::new();
    let mut add = |to: &Destination, share: Value| {
        // A share of nothing has no numerator.
        if share.get("numerator").is_none() {
            return;
        }
        let cluster = cluster_of(to, scope.cluster);
        let mut policy =
            json!({"cluster": cluster, "runtime_fraction": {"default_value": share}, "trace_sampled": false});
        if keeps_host {
            policy["disable_shadow_host_suffix_append"] = true.into();
        }
        mirrors.push(policy);
    };
    if let Some(to) = &rule.mirror {
        add(to, policies::fraction(rule.mirror_percentage, rule.mirror_percent.unwrap_or(100)));
    }
    for mirror in &rule.mirrors {
        add(&mirror.destination, policies::fraction(mirror.percentage, 100));
    }
    mirrors
}

/// `None` for a status that is no redirect. The route then has no action, and Envoy refuses it.
fn redirect(to: &Redirect, scope: &RouteScope) -> Option<Value> {
    let code = match to.redirect_code {
        0 | 301 => None,
        302 => Some("FOUND"),
        303 => Some("SEE_OTHER"),
        307 => Some("TEMPORARY_REDIRECT"),
        308 => Some("PERMANENT_REDIRECT"),
        _ => return None,
    };
    let own_scheme = if scope.is_tls { "https" } else { "http" };
    let scheme = if to.scheme.is_empty() { own_scheme } else { &to.scheme };
    let port = to.port.or((to.derive_port == Some(DerivePort::FromRequestPort)).then_some(scope.port));
    let port = port.filter(|&port| !matches!((scheme, port), ("http", 80) | ("https", 443) | (_, 0)));
    let mut action = compact(json!({
        "scheme_redirect": to.scheme,
        "host_redirect": to.authority,
        "port_redirect": port,
        "response_code": code,
    }));
    // One of the two is set even if it is empty, which leaves the path alone.
    match &to.prefix_rewrite {
        Some(prefix) => action["prefix_rewrite"] = prefix.as_str().into(),
        None => action["path_redirect"] = to.uri.as_str().into(),
    }
    Some(action)
}

fn direct_response(response: &DirectResponse) -> Value {
    let body = response.body.as_ref().and_then(|body| match (&body.string, &body.bytes) {
        (Some(string), _) => Some(json!({"inline_string": string})),
        (None, bytes) => bytes.as_ref().map(|bytes| json!({"inline_bytes": bytes})),
    });
    compact(json!({"status": response.status, "body": body}))
}

/// Adds the changes to a route or a weighted cluster. Gives the host that they set, which is no header to Envoy.
fn change_headers<'h>(target: &mut Value, headers: &'h Headers) -> Option<&'h str> {
    let is_ordinary = |name: &str| !name.starts_with(':') && !name.eq_ignore_ascii_case("host");
    let mut append = |field: String, item: Value| match &mut target[field] {
        Value::Array(list) => list.push(item),
        absent => *absent = vec![item].into(),
    };
    for (side, changes) in [("request", &headers.request), ("response", &headers.response)] {
        for (by_name, action) in [(&changes.set, Some("OVERWRITE_IF_EXISTS_OR_ADD")), (&changes.add, None)] {
            for (name, value) in by_name.iter().filter(|(name, _)| is_ordinary(name)) {
                let header = compact(json!({"key": name, "value": value.0}));
                append(format!("{side}_headers_to_add"), compact(json!({"header": header, "append_action": action})));
            }
        }
        for name in changes.remove.iter().filter(|name| is_ordinary(name)) {
            append(format!("{side}_headers_to_remove"), name.as_str().into());
        }
    }
    let is_host = |name: &str| name.eq_ignore_ascii_case("host") || name.eq_ignore_ascii_case(":authority");
    let mut written = headers.request.set.iter().chain(&headers.request.add);
    written.find(|(name, value)| is_host(name) && !value.0.is_empty()).map(|(_, value)| value.0.as_str())
}
