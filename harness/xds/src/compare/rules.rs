//! Pairs the rules of two `rbac` filters. Istio names each after its policy and its place there, but Envoy asks only
//! whether any of them matches. So a rule is the same one wherever it moves, and whatever its policy is called.

use serde_json::Value;

use super::pairing::{Pairing, canonical};

/// `<prefix>ns[<namespace>]-policy[<policy>]-rule[<index>]<suffix>`.
pub struct RuleName<'a> {
    pub namespace: &'a str,
    pub policy: &'a str,
    /// A CUSTOM policy's provider is known by these two.
    prefix: &'a str,
    suffix: &'a str,
}

impl<'a> RuleName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (prefix, rest) = name.split_once("ns[")?;
        let (namespace, rest) = rest.split_once("]-policy[")?;
        let (policy, rest) = rest.split_once("]-rule[")?;
        Some(Self { namespace, policy, prefix, suffix: rest.split_once(']')?.1 })
    }
}

pub(super) struct Rule<'a> {
    pub name: &'a str,
    parts: RuleName<'a>,
    pub body: &'a Value,
}

/// `None` unless it is a map with only such names.
pub(super) fn rules_in(policies: &Value) -> Option<Vec<Rule<'_>>> {
    let entries = policies.as_object()?.iter();
    entries.map(|(name, body)| Some(Rule { name, parts: RuleName::parse(name)?, body })).collect()
}

pub(super) fn pair_rules(old: &[Rule], new: &[Rule]) -> Pairing {
    let purpose = |rule: &Rule| format!("{} {}", rule.parts.prefix, rule.parts.suffix);
    let by_name = |rule: &Rule| Some(rule.name.to_owned());
    let by_policy = |rule: &Rule| Some(format!("{} {}/{}", purpose(rule), rule.parts.namespace, rule.parts.policy));
    let by_content = |rule: &Rule| Some(format!("{} {}", purpose(rule), canonical(rule.body)));
    let unchanged = |rule: &Rule| Some(format!("{} {}", rule.name, canonical(rule.body)));
    let moved = |rule: &Rule| Some(format!("{} {}", by_policy(rule)?, canonical(rule.body)));
    Pairing::by(old, new, &[&unchanged, &moved, &by_content, &by_name, &by_policy])
}
