//! One AuthorizationPolicy rule as an RBAC policy (AZ2 to AZ6).

use chainproof_resources::{Action, Attribute, AuthorizationRule, Condition};
use serde_json::{Value, json};

use super::identities::{self, Identities};
use super::matchers::{self, pattern};

/// RBAC spells the same logic one way for what is asked and another for who asks.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    Permission,
    Principal,
}

impl Half {
    fn of(attribute: &Attribute) -> Self {
        use Attribute::*;
        match attribute {
            Host | Method | Path | Port | DestinationIp | Sni | FilterMetadata { .. } => Self::Permission,
            _ => Self::Principal,
        }
    }

    fn all(self, mut parts: Vec<Value>) -> Value {
        if parts.is_empty() {
            parts.push(json!({"any": true}));
        }
        match self {
            Self::Permission => json!({"and_rules": {"rules": parts}}),
            Self::Principal => json!({"and_ids": {"ids": parts}}),
        }
    }

    fn any(self, parts: Vec<Value>) -> Value {
        match self {
            Self::Permission => json!({"or_rules": {"rules": parts}}),
            Self::Principal => json!({"or_ids": {"ids": parts}}),
        }
    }

    fn not(self, part: Value) -> Value {
        match self {
            Self::Permission => json!({"not_rule": part}),
            Self::Principal => json!({"not_id": part}),
        }
    }
}

/// A list of values as one matcher.
struct Alternatives {
    /// For those that can be checked, if any can.
    matcher: Option<Value>,
    /// Whether that is all of them.
    is_whole: bool,
}

/// What a policy with no rules becomes.
pub(super) fn match_nothing() -> Value {
    json!({"permissions": [{"not_rule": {"any": true}}], "principals": [{"not_id": {"any": true}}]})
}

pub(super) struct Translator<'a> {
    pub action: Action,
    /// The policy's.
    pub namespace: &'a str,
    pub sees_http: bool,
    /// A waypoint's chains get the peer's identity from the tunnel that they are behind.
    pub is_behind_tunnel: bool,
    pub identities: &'a Identities<'a>,
}

impl Translator<'_> {
    /// `None` for a rule that is left out.
    pub fn policy(&self, rule: &AuthorizationRule) -> Option<Value> {
        let when = rule.when.as_ref()?;
        let alternatives = |half: Half, listed: &[Vec<Condition>]| -> Option<Vec<Value>> {
            let shared = when.iter().filter(|condition| Half::of(&condition.attribute) == half);
            match listed {
                [] => Some(vec![self.all_of(half, shared)?]),
                _ => listed.iter().map(|own| self.all_of(half, own.iter().chain(shared.clone()))).collect(),
            }
        };
        let permissions = alternatives(Half::Permission, &rule.operations)?;
        Some(json!({"permissions": permissions, "principals": alternatives(Half::Principal, &rule.sources)?}))
    }

    fn all_of<'c>(&self, half: Half, conditions: impl Iterator<Item = &'c Condition>) -> Option<Value> {
        let mut parts = Vec::new();
        for Condition { attribute, values, not_values } in conditions {
            for (values, is_negated) in [(values, false), (not_values, true)] {
                if values.is_empty() {
                    continue;
                }
                let Alternatives { matcher, is_whole } = self.any_of(attribute, values);
                // What cannot be checked must not let more in: an ALLOW rule goes, and any other gets wider (AZ6).
                if !is_whole && self.action == Action::Allow {
                    return None;
                }
                if let Some(matcher) = matcher {
                    parts.push(if is_negated { half.not(matcher) } else { matcher });
                }
            }
        }
        Some(half.all(parts))
    }

    fn any_of(&self, attribute: &Attribute, values: &[String]) -> Alternatives {
        if attribute.needs_http() && !self.sees_http {
            return Alternatives { matcher: None, is_whole: false };
        }
        let half = Half::of(attribute);
        let each = |values: &[String], matcher: &dyn Fn(&str) -> Option<Value>| {
            let parts: Vec<_> = values.iter().filter_map(|value| matcher(value)).collect();
            let is_whole = parts.len() == values.len();
            Alternatives { matcher: (!parts.is_empty()).then(|| half.any(parts)), is_whole }
        };
        let address = |field: &str| each(values, &|value| Some(json!({field: matchers::address_range(value)?})));
        let identity = |values: &[String], pattern: &dyn Fn(&str) -> Value| {
            each(values, &|value| Some(self.peer_identity(pattern(value))))
        };
        let header = |name: &str| each(values, &|value| Some(matchers::header(name, value, pattern(value))));
        let whole = |matcher: Value| Alternatives { matcher: Some(matcher), is_whole: true };
        match attribute {
            Attribute::Host => each(values, &|value| {
                Some(matchers::header(":authority", value, matchers::ignoring_case(pattern(value))))
            }),
            Attribute::Method => header(":method"),
            Attribute::Header(name) => header(name),
            Attribute::Path => each(values, &|value| Some(matchers::path(value))),
            Attribute::Port => each(values, &|value| Some(json!({"destination_port": value.parse::<u16>().ok()?}))),
            Attribute::Sni => each(values, &|value| Some(json!({"requested_server_name": pattern(value)}))),
            Attribute::DestinationIp => address("destination_ip"),
            Attribute::SourceIp => address("direct_remote_ip"),
            Attribute::RemoteIp => address("remote_ip"),
            Attribute::Namespace => identity(values, &|value| self.identities.namespace(value)),
            Attribute::ServiceAccount => identity(values, &|value| identities::service_account(value, self.namespace)),
            Attribute::TrustDomain => identity(&self.identities.domain_aliases(values), &identities::trust_domain),
            Attribute::Principal => {
                let aliases: Vec<_> =
                    values.iter().flat_map(|value| self.identities.principal_aliases(value)).collect();
                identity(&aliases, &|value| self.identities.principal(value))
            }
            Attribute::RequestPrincipal => {
                let mut parts: Vec<_> =
                    values.iter().map(|value| half.all(matchers::issuer_and_subject(value))).collect();
                whole(if parts.len() == 1 { parts.remove(0) } else { half.any(parts) })
            }
            Attribute::Claim(keys) => whole(matchers::claim(&Vec::from_iter(keys.iter().map(String::as_str)), values)),
            Attribute::FilterMetadata { filter, key } => whole(matchers::filter_metadata(filter, key, values)),
        }
    }

    fn peer_identity(&self, pattern: Value) -> Value {
        if self.is_behind_tunnel {
            json!({"filter_state": {"key": "io.istio.peer_principal", "string_match": pattern}})
        } else {
            json!({"authenticated": {"principal_name": pattern}})
        }
    }
}
