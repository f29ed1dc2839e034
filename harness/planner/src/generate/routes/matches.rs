//! Which requests a route takes (R5).

use chainproof_resources::{HttpMatch, Pattern, Semantics, StringMatch};
use chainproof_xds::proto::{compact, object};
use serde_json::{Value, json};

/// A condition on one header.
struct HeaderCondition<'a> {
    name: &'a str,
    value: &'a StringMatch,
    is_inverted: bool,
}

pub fn route_match(entry: &HttpMatch, semantics: Semantics) -> Value {
    let mut headers = Vec::new();
    let mut claims = Vec::new();
    for (by_name, is_inverted) in [(&entry.headers, false), (&entry.without_headers, true)] {
        for (name, value) in by_name {
            match claim_path(name) {
                Some(path) => claims.push(claim_match(path, value, is_inverted)),
                None => headers.push(HeaderCondition { name, value, is_inverted }),
            }
        }
    }
    headers.sort_by_key(|header| header.name);
    let pseudo = [(":method", &entry.method), (":authority", &entry.authority), (":scheme", &entry.scheme)];
    for (name, value) in pseudo {
        if let Some(value) = value {
            headers.push(HeaderCondition { name, value, is_inverted: false });
        }
    }

    let conditions = [
        ("headers", Vec::from_iter(headers.into_iter().map(header_match))),
        ("query_parameters", entry.query_params.iter().map(|(name, value)| named_match(name, value)).collect()),
        ("dynamic_metadata", claims),
    ];
    let mut built =
        object([path_match(entry.uri.as_ref(), semantics), ("case_sensitive", (!entry.ignore_uri_case).into())]);
    for (field, list) in conditions.into_iter().filter(|(_, list)| !list.is_empty()) {
        built[field] = list.into();
    }
    built
}

fn path_match(uri: Option<&StringMatch>, semantics: Semantics) -> (&'static str, Value) {
    match uri.map_or(Pattern::Present, StringMatch::pattern) {
        Pattern::Exact(path) => ("path", path.into()),
        Pattern::Regex(regex) => ("safe_regex", json!({"regex": regex})),
        Pattern::Prefix(prefix) if semantics != Semantics::Istio && prefix != "/" => {
            ("path_separated_prefix", prefix.strip_suffix('/').unwrap_or(prefix).into())
        }
        Pattern::Prefix(prefix) => ("prefix", prefix.into()),
        Pattern::Present => ("prefix", "/".into()),
    }
}

pub fn string_matcher(value: &StringMatch) -> Option<Value> {
    match value.pattern() {
        Pattern::Exact(text) => Some(json!({"exact": text})),
        Pattern::Prefix(text) => Some(json!({"prefix": text})),
        Pattern::Regex(regex) => Some(json!({"safe_regex": {"regex": regex}})),
        Pattern::Present => None,
    }
}

/// For a header or a query parameter. `*` is no regular expression, and stands for any value.
fn named_match(name: &str, value: &StringMatch) -> Value {
    match string_matcher(value) {
        Some(matcher) if value.pattern() != Pattern::Regex("*") => {
            object([("name", name.into()), ("string_match", matcher)])
        }
        _ => json!({"name": name, "present_match": true}),
    }
}

fn header_match(HeaderCondition { name, value, is_inverted }: HeaderCondition) -> Value {
    let mut built = named_match(name, value);
    if is_inverted {
        built["invert_match"] = true.into();
        if built.get("string_match").is_some() {
            built["treat_missing_header_as_empty"] = true.into();
        }
    }
    built
}

/// The keys in `@request.auth.claims.a.b` or `@request.auth.claims[a][b]`.
fn claim_path(header: &str) -> Option<Vec<&str>> {
    const PREFIX: &str = "@request.auth.claims";
    let (_, rest) = header.split_at_checked(PREFIX.len()).filter(|(start, _)| start.eq_ignore_ascii_case(PREFIX))?;
    let (keys, separator) = match rest.strip_prefix('.') {
        Some(keys) => (keys, "."),
        None => (rest.strip_prefix('[')?.strip_suffix(']')?, "]["),
    };
    (!keys.is_empty()).then(|| keys.split(separator).collect())
}

/// A claim can be a string or a list of strings.
fn claim_match(path: Vec<&str>, value: &StringMatch, is_inverted: bool) -> Value {
    let single = compact(json!({"string_match": string_matcher(value)}));
    compact(json!({
        "filter": "envoy.filters.http.jwt_authn",
        "path": Vec::from_iter(["payload"].into_iter().chain(path).map(|key| json!({"key": key}))),
        "value": {"or_match": {"value_matchers": [{"list_match": {"one_of": single}}, single]}},
        "invert": is_inverted,
    }))
}
