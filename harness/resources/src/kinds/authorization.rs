//! AuthorizationPolicy, with each rule as conditions on named attributes.

use std::net::IpAddr;
use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use super::policy::{Named, Policy};
use crate::Meta;
use crate::dialect::Dialect;

pub type AuthorizationPolicy = Policy<Authorization>;

pub const DRY_RUN: &str = "istio.io/dry-run";

pub struct Authorization {
    pub action: Action,
    pub provider: String,
    pub rules: Vec<AuthorizationRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Action {
    #[default]
    Allow,
    Deny,
    Audit,
    Custom,
}

/// Matches a request from any of the sources, to any of the operations, that meets all of `when`.
pub struct AuthorizationRule {
    pub sources: Vec<Vec<Condition>>,
    pub operations: Vec<Vec<Condition>>,
    /// `None` if the control plane does not know one of the keys, and so leaves the rule out.
    pub when: Option<Vec<Condition>>,
}

pub struct Condition {
    pub attribute: Attribute,
    pub values: Vec<String>,
    pub not_values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    Host,
    Method,
    Path,
    Port,
    DestinationIp,
    Sni,
    FilterMetadata {
        filter: String,
        key: String,
    },
    Principal,
    ServiceAccount,
    TrustDomain,
    Namespace,
    RemoteIp,
    SourceIp,
    RequestPrincipal,
    Header(String),
    /// The keys that lead to it in the token.
    Claim(Vec<String>),
}

impl Attribute {
    /// The attribute that a key of `when` names.
    pub fn named(key: &str, dialect: &Dialect) -> Option<Self> {
        let bracketed =
            |prefix| key.strip_prefix(prefix)?.strip_prefix('[')?.strip_suffix(']').filter(|s| !s.is_empty());
        Some(match key {
            "destination.ip" => Self::DestinationIp,
            "destination.port" => Self::Port,
            "connection.sni" => Self::Sni,
            "source.ip" => Self::SourceIp,
            "remote.ip" => Self::RemoteIp,
            "source.namespace" => Self::Namespace,
            "source.trustDomain" if dialect.security.trust_domain_conditions => Self::TrustDomain,
            "source.serviceAccount" => Self::ServiceAccount,
            "source.principal" => Self::Principal,
            "request.auth.principal" => Self::RequestPrincipal,
            "request.auth.audiences" => Self::Claim(vec!["aud".to_owned()]),
            "request.auth.presenter" => Self::Claim(vec!["azp".to_owned()]),
            _ if key.starts_with("request.headers") => Self::Header(bracketed("request.headers")?.to_owned()),
            _ if key.starts_with("experimental.envoy.filters.") => {
                let (filter, key) = key["experimental.".len()..].strip_suffix(']')?.split_once('[')?;
                Self::FilterMetadata { filter: filter.to_owned(), key: key.to_owned() }
            }
            _ => {
                let whole = bracketed("request.auth.claims")?;
                let is_nested = whole.split("][").all(|key| !key.contains(['[', ']']));
                Self::Claim(if is_nested { whole.split("][").map(str::to_owned).collect() } else { vec![whole.into()] })
            }
        })
    }

    pub fn needs_http(&self) -> bool {
        use Attribute::*;
        matches!(self, Host | Method | Path | RequestPrincipal | Header(_) | Claim(_))
    }
}

/// `10.0.0.0/8`, or one address, as an address and the length of its prefix.
pub fn parse_address_block(text: &str) -> Option<(IpAddr, u8)> {
    let (address, length) = text.split_once('/').map_or((text, None), |(address, length)| (address, Some(length)));
    let address: IpAddr = address.parse().ok()?;
    let whole = if address.is_ipv4() { 32 } else { 128 };
    let parse =
        |digits: &str| digits.parse().ok().filter(|length: &u8| length.to_string() == digits && *length <= whole);
    Some((address, length.map_or(Some(whole), parse)?))
}

/// A boolean as Go's `strconv.ParseBool` reads it.
pub fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

impl AuthorizationPolicy {
    pub fn read_rules(meta: &Arc<Meta>, dialect: &Dialect) -> Result<Self> {
        let Policy::<Spec> { meta, attachment, spec } = Policy::read(meta)?;
        let rules = spec.rules.into_iter().map(|rule| rule.into_conditions(dialect)).collect();
        Ok(Self { meta, attachment, spec: Authorization { action: spec.action, provider: spec.provider.name, rules } })
    }

    pub fn is_dry_run(&self) -> bool {
        self.meta.manifest.annotations.get(DRY_RUN).and_then(|value| parse_boolean(value)) == Some(true)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    action: Action,
    provider: Named,
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    from: Vec<From>,
    to: Vec<To>,
    when: Vec<When>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct From {
    source: Source,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct To {
    operation: Operation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct When {
    key: String,
    values: Vec<String>,
    not_values: Vec<String>,
}

/// A struct of lists and their `not` forms, whose conditions come in the order in which they are listed here (AZ2).
macro_rules! conditions {
    ($name:ident { $($attribute:ident: $values:ident $not_values:ident,)* }) => {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $name {
            $($values: Vec<String>, $not_values: Vec<String>,)*
        }

        impl $name {
            fn into_conditions(self) -> Vec<Condition> {
                let all = [$(Condition { attribute: Attribute::$attribute, values: self.$values, not_values: self.$not_values },)*];
                all.into_iter().filter(|condition| !condition.values.is_empty() || !condition.not_values.is_empty()).collect()
            }
        }
    };
}

conditions!(Source {
    Principal: principals not_principals,
    RequestPrincipal: request_principals not_request_principals,
    ServiceAccount: service_accounts not_service_accounts,
    TrustDomain: trust_domains not_trust_domains,
    Namespace: namespaces not_namespaces,
    RemoteIp: remote_ip_blocks not_remote_ip_blocks,
    SourceIp: ip_blocks not_ip_blocks,
});

conditions!(Operation {
    Host: hosts not_hosts,
    Method: methods not_methods,
    Path: paths not_paths,
    Port: ports not_ports,
});

impl Rule {
    fn into_conditions(self, dialect: &Dialect) -> AuthorizationRule {
        let condition = |When { key, values, not_values }| {
            Some(Condition { attribute: Attribute::named(&key, dialect)?, values, not_values })
        };
        AuthorizationRule {
            sources: self.from.into_iter().map(|from| from.source.into_conditions()).collect(),
            operations: self.to.into_iter().map(|to| to.operation.into_conditions()).collect(),
            when: self.when.into_iter().map(condition).collect(),
        }
    }
}
