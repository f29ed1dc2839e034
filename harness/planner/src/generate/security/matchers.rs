//! The values of a policy as Envoy's matchers (AZ3).

use std::net::IpAddr;

use chainproof_resources::names::JWT_AUTHN;
use chainproof_resources::parse_address_block;
use chainproof_xds::proto::any;
use serde_json::{Value, json};

use super::jwt::PAYLOAD;

pub(super) fn regex(pattern: impl Into<String>) -> Value {
    json!({"safe_regex": {"regex": pattern.into()}})
}

/// Istio's exact, `prefix*`, `*suffix` and `*` matches.
pub(super) fn pattern(value: &str) -> Value {
    match (value.strip_prefix('*'), value.strip_suffix('*')) {
        (Some(""), _) => regex(".+"),
        (Some(suffix), _) => json!({"suffix": suffix}),
        (_, Some(prefix)) => json!({"prefix": prefix}),
        _ => json!({"exact": value}),
    }
}

pub(super) fn ignoring_case(mut pattern: Value) -> Value {
    pattern["ignore_case"] = true.into();
    pattern
}

pub(super) fn header(name: &str, value: &str, pattern: Value) -> Value {
    match value {
        "*" => json!({"header": {"name": name, "present_match": true}}),
        _ => json!({"header": {"name": name, "string_match": pattern}}),
    }
}

pub(super) fn path(value: &str) -> Value {
    if !value.contains("{*}") && !value.contains("{**}") {
        return json!({"url_path": {"path": pattern(value)}});
    }
    let template = json!({"path_template": value.replace("{**}", "**").replace("{*}", "*")});
    let config = any("envoy.extensions.path.match.uri_template.v3.UriTemplateMatchConfig", template);
    json!({"uri_template": {"name": "uri-template", "typed_config": config}})
}

/// An address, or a block of them.
pub(super) fn address_range(value: &str) -> Option<Value> {
    let (address, length): (IpAddr, u8) = parse_address_block(value)?;
    Some(json!({"address_prefix": address.to_string(), "prefix_len": length}))
}

fn text_value(value: &str) -> Value {
    json!({"string_match": pattern(value)})
}

fn list_holding(item: Value) -> Value {
    json!({"list_match": {"one_of": item}})
}

fn any_value(mut matchers: Vec<Value>) -> Value {
    if matchers.len() == 1 { matchers.remove(0) } else { json!({"or_match": {"value_matchers": matchers}}) }
}

pub(super) fn metadata<'a>(filter: &str, keys: impl IntoIterator<Item = &'a str>, value: Value) -> Value {
    let path: Vec<_> = keys.into_iter().map(|key| json!({"key": key})).collect();
    json!({"metadata": {"filter": filter, "path": path, "value": value}})
}

/// A key of a filter's metadata that is one of the values. A value in brackets asks for a list with it in it.
pub(super) fn filter_metadata(filter: &str, key: &str, values: &[String]) -> Value {
    let matcher = |value: &String| {
        if value.starts_with('[') && value.ends_with(']') {
            list_holding(text_value(value.trim_matches(['[', ']'])))
        } else {
            text_value(value)
        }
    };
    metadata(filter, [key], any_value(values.iter().map(matcher).collect()))
}

/// A claim that is one of the values, or a list with one of them in it.
pub(super) fn claim(keys: &[&str], values: &[String]) -> Value {
    let one = any_value(values.iter().map(|value| text_value(value)).collect());
    let path = std::iter::once(PAYLOAD).chain(keys.iter().copied());
    metadata(JWT_AUTHN, path, any_value(vec![list_holding(one.clone()), one]))
}

/// The `iss` and `sub` that `<issuer>/<subject>` asks for. It is split at its last slash.
pub(super) fn issuer_and_subject(value: &str) -> Vec<Value> {
    let exact = |text: &str| json!({"exact": text});
    let (issuer, subject) = match (value.rsplit_once('/'), value.starts_with('*'), value.ends_with('*')) {
        (None, true, _) => (pattern("*"), pattern(value)),
        (None, _, true) => (pattern(value), pattern("*")),
        (None, ..) => (exact(value), exact("")),
        (Some((issuer, subject)), true, _) => (pattern(issuer), exact(subject)),
        (Some((issuer, "*")), ..) => (exact(issuer), pattern("*")),
        (Some((issuer, subject)), ..) => {
            (exact(issuer), subject.strip_suffix('*').map_or_else(|| exact(subject), |start| json!({"prefix": start})))
        }
    };
    let claim = |(key, pattern)| metadata(JWT_AUTHN, [PAYLOAD, key], json!({"string_match": pattern}));
    [("iss", issuer), ("sub", subject)].map(claim).into()
}
