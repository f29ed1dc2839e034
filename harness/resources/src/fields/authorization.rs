//! AuthorizationPolicy, with each rule as conditions on named attributes.

use std::sync::Arc;

use chainproof_source::error::Result;
use serde::Deserialize;

use super::attribute::Attribute;
use super::policy::{Named, Policy};
use crate::Meta;
use crate::dialect::Dialect;
use crate::names::DRY_RUN;
use crate::scalars::parse_boolean;

pub type AuthorizationPolicy = Policy<Authorization>;

pub struct Authorization {
    pub action: Action,
    pub provider: String,
    pub rules: Vec<AuthorizationRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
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

impl Condition {
    /// The same values, for another attribute.
    pub fn about(&self, attribute: Attribute) -> Self {
        Self { attribute, values: self.values.clone(), not_values: self.not_values.clone() }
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
