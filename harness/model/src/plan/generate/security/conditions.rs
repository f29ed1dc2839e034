//! One AuthorizationPolicy rule as an RBAC policy.

use chainproof_source::Text;
use serde_json::{Value, json};

use super::jwt::PAYLOAD;
use crate::manifest::{Action, AuthorizationRule, Conditions};
use crate::names::{JWT_AUTHN, Layer};

pub(super) enum Untranslated {
    /// An ALLOW rule with an HTTP condition, which Istio leaves out of a TCP chain.
    HttpOnly,
    /// The field or key, and where it is within the rule.
    NotModelled { field: String, pointer: String },
}

/// RBAC spells the same logic one way for what is asked and another for who asks.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    Permission,
    Principal,
}

impl Half {
    fn join(self, operator: &str, parts: Vec<Value>) -> Value {
        let list = if self == Self::Permission { "rules" } else { "ids" };
        if parts.is_empty() { json!({"any": true}) } else { json!({format!("{operator}_{list}"): {list: parts}}) }
    }

    fn not(self, part: Value) -> Value {
        json!({if self == Self::Permission { "not_rule" } else { "not_id" }: part})
    }
}

pub(super) struct Translator {
    pub layer: Layer,
    pub action: Action,
}

impl Translator {
    pub fn policy(&self, rule: &AuthorizationRule) -> Result<Value, Untranslated> {
        let (mut asked, mut asking) = (Vec::new(), Vec::new());
        for (index, when) in rule.when.iter().enumerate() {
            let (half, into) = match when.key.as_str() {
                "destination.port" | "connection.sni" => (Half::Permission, &mut asked),
                _ => (Half::Principal, &mut asking),
            };
            let pointer = format!("/when/{index}/key");
            into.extend(self.condition(half, &when.key, &when.values, &pointer)?);
            into.extend(self.condition(half, &when.key, &when.not_values, &pointer)?.map(|part| half.not(part)));
        }
        let operations =
            rule.to.iter().enumerate().map(|(index, to)| (format!("/to/{index}/operation"), &to.operation));
        let sources = rule.from.iter().enumerate().map(|(index, from)| (format!("/from/{index}/source"), &from.source));
        Ok(json!({
            "permissions": self.alternatives(Half::Permission, operations, &asked)?,
            "principals": self.alternatives(Half::Principal, sources, &asking)?,
        }))
    }

    fn alternatives<'a>(
        &self,
        half: Half,
        written: impl Iterator<Item = (String, &'a Conditions)>,
        shared: &[Value],
    ) -> Result<Vec<Value>, Untranslated> {
        let mut alternatives = Vec::new();
        for (pointer, conditions) in written {
            let mut parts = shared.to_vec();
            for (field, values) in conditions {
                let negated = field.strip_prefix("not").map(heck::ToLowerCamelCase::to_lower_camel_case);
                let part =
                    self.condition(half, negated.as_ref().unwrap_or(field), values, &format!("{pointer}/{field}"))?;
                parts.extend(part.map(|part| if negated.is_some() { half.not(part) } else { part }));
            }
            alternatives.push(half.join("and", parts));
        }
        if alternatives.is_empty() {
            alternatives.push(half.join("and", shared.to_vec()));
        }
        Ok(alternatives)
    }

    /// `None` for no condition at all.
    fn condition(
        &self,
        half: Half,
        field: &str,
        values: &[Text],
        pointer: &str,
    ) -> Result<Option<Value>, Untranslated> {
        let is_http = field.starts_with("request") || ["paths", "methods", "hosts"].contains(&field);
        match (values.is_empty(), is_http && self.layer == Layer::Network, self.action) {
            (false, true, Action::Allow) => return Err(Untranslated::HttpOnly),
            (true, ..) | (_, true, _) => return Ok(None),
            _ => {}
        }
        let parts: Option<Vec<_>> = values.iter().map(|value| matcher(half, field, &value.0)).collect();
        let not_modelled = || Untranslated::NotModelled { field: field.to_owned(), pointer: pointer.to_owned() };
        Ok(Some(half.join("or", parts.ok_or_else(not_modelled)?)))
    }
}

fn matcher(half: Half, field: &str, value: &str) -> Option<Value> {
    let header = |name: &str, pattern: Value| match value {
        "*" => json!({"header": {"name": name, "present_match": true}}),
        _ => json!({"header": {"name": name, "string_match": pattern}}),
    };
    let keys = |prefix: &str| {
        Some(field.strip_prefix(prefix)?.strip_prefix('[')?.strip_suffix(']')?.split("][").collect::<Vec<_>>())
    };
    Some(match (half, field) {
        (Half::Permission, "paths") if value.contains("{*") => {
            let template = value.replace("{**}", "**").replace("{*}", "*");
            let config = chainproof_xds::proto::any(
                "envoy.extensions.path.match.uri_template.v3.UriTemplateMatchConfig",
                json!({"path_template": template}),
            );
            json!({"uri_template": {"name": "uri-template", "typed_config": config}})
        }
        (Half::Permission, "paths") => json!({"url_path": {"path": pattern(value)}}),
        (Half::Permission, "methods") => header(":method", pattern(value)),
        (Half::Permission, "hosts") => {
            let mut pattern = pattern(value);
            pattern["ignore_case"] = true.into();
            header(":authority", pattern)
        }
        (Half::Permission, "ports" | "destination.port") => json!({"destination_port": value.parse::<u16>().ok()?}),
        (Half::Permission, "connection.sni") => json!({"requested_server_name": pattern(value)}),
        (Half::Permission, _) => return None,
        (_, "requestPrincipals" | "request.auth.principal") => principal(value),
        (_, "request.auth.audiences") => claim(&["aud"], value),
        (_, "request.auth.presenter") => claim(&["azp"], value),
        _ => match (keys("request.headers").as_deref(), keys("request.auth.claims")) {
            (Some([name]), _) => header(name, pattern(value)),
            (_, path) => claim(&path?, value),
        },
    })
}

/// Istio's exact, `prefix*`, `*suffix` and `*` matches.
fn pattern(value: &str) -> Value {
    match (value.strip_prefix('*'), value.strip_suffix('*')) {
        (Some(""), _) => json!({"safe_regex": {"regex": ".+"}}),
        (Some(suffix), _) => json!({"suffix": suffix}),
        (_, Some(prefix)) => json!({"prefix": prefix}),
        _ => json!({"exact": value}),
    }
}

/// A claim that is the value, or a list with the value in it.
fn claim(keys: &[&str], value: &str) -> Value {
    let path: Vec<_> = [PAYLOAD].iter().chain(keys).map(|key| json!({"key": key})).collect();
    let text = json!({"string_match": pattern(value)});
    let either = json!({"or_match": {"value_matchers": [{"list_match": {"one_of": text}}, text]}});
    json!({"metadata": {"filter": JWT_AUTHN, "path": path, "value": either}})
}

/// `<issuer>/<subject>`, split at the last slash as Istio does.
fn principal(value: &str) -> Value {
    let (issuer, subject) = match value.rsplit_once('/') {
        Some(parts) => parts,
        None if value.starts_with('*') => ("*", value),
        None if value.ends_with('*') => (value, "*"),
        None => (value, ""),
    };
    Half::Principal.join("and", vec![claim(&["iss"], issuer), claim(&["sub"], subject)])
}
