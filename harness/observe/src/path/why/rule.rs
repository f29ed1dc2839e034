//! One rule of an AuthorizationPolicy, held against a request: the conditions that it met, and those that it did not.

use chainproof_network::{Facts, ztunnel};
use chainproof_resources::{Attribute, AuthorizationPolicy, Condition};
use itertools::Itertools;

#[derive(Clone, Copy)]
pub(super) struct Rule<'a> {
    pub policy: &'a AuthorizationPolicy,
    pub index: usize,
}

/// A rule that does not match.
pub(super) struct Miss<'a> {
    pub rule: Rule<'a>,
    /// What it needs, and what the request has in its place.
    pub lack: String,
}

/// How far some conditions are from being met, the weightiest first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    /// A rule that names this client is the one that was meant for it.
    is_for_others: bool,
    failed: usize,
    /// Those on which the facts are silent.
    unknown: usize,
}

impl<'a> Rule<'a> {
    pub fn all_of(policies: &[&'a AuthorizationPolicy]) -> impl Iterator<Item = Self> {
        policies.iter().flat_map(|&policy| (0..policy.spec.rules.len()).map(move |index| Self { policy, index }))
    }

    pub fn pointer(self) -> String {
        format!("/spec/rules/{}", self.index)
    }

    /// Its sources, its operations and its `when`. A request must meet one choice of each.
    fn parts(self) -> [&'a [Vec<Condition>]; 3] {
        let rule = &self.policy.spec.rules[self.index];
        [&rule.sources, &rule.operations, rule.when.as_slice()]
    }

    pub fn needs_waypoint(self) -> bool {
        ztunnel::needs_waypoint(&self.policy.spec.rules[self.index])
    }

    pub fn needs_http(self) -> bool {
        self.parts().into_iter().flatten().flatten().any(|condition| condition.attribute.needs_http())
    }

    /// What it covers, of the choices that the request meets.
    pub fn scope(self, facts: &Facts) -> String {
        let conditions = self.nearest_conditions(facts);
        if conditions.is_empty() {
            return "everything".to_owned();
        }
        format!("what has {}", conditions.into_iter().map(describe).join(" and "))
    }

    fn nearest_conditions(self, facts: &Facts) -> Vec<&'a Condition> {
        let nearest = |choices: &'a [Vec<Condition>]| choices.iter().min_by_key(|choice| self.distance(*choice, facts));
        self.parts().into_iter().filter_map(nearest).flatten().collect()
    }

    fn judge(self, condition: &Condition, facts: &Facts) -> Option<bool> {
        facts.meet(condition, &self.policy.meta.namespace)
    }

    fn distance(self, conditions: impl IntoIterator<Item = &'a Condition>, facts: &Facts) -> Distance {
        let mut distance = Distance::default();
        for condition in conditions {
            let verdict = self.judge(condition, facts);
            let is_of_client =
                matches!(condition.attribute, Attribute::Principal | Attribute::Namespace | Attribute::ServiceAccount);
            distance.is_for_others |= is_of_client && verdict == Some(false);
            distance.failed += usize::from(verdict == Some(false));
            distance.unknown += usize::from(verdict.is_none());
        }
        distance
    }

    /// The first condition that fails. If none is known to, one of those that the facts are silent on does.
    fn lack(self, facts: &Facts) -> Option<String> {
        let conditions = self.nearest_conditions(facts);
        let judged = |verdict| conditions.iter().copied().filter(move |one| self.judge(one, facts) == verdict);
        if let Some(failed) = judged(Some(false)).next() {
            let found = match facts.value_of(&failed.attribute)? {
                value if value.is_empty() => "the client showed no identity".to_owned(),
                value => format!("this has {value}"),
            };
            return Some(format!("{}, and {found}", describe(failed)));
        }
        if let Some(unseen) = judged(None).find(|one| one.attribute.needs_http() && facts.request.is_none()) {
            return Some(format!("{}, and no HTTP is seen here", describe(unseen)));
        }
        Some(judged(None).map(describe).join(" and ")).filter(|needs| !needs.is_empty())
    }
}

impl<'a> Miss<'a> {
    pub fn nearest(policies: &[&'a AuthorizationPolicy], facts: &Facts) -> Option<Self> {
        let misses = Rule::all_of(policies).filter_map(|rule| Some(Self { rule, lack: rule.lack(facts)? }));
        misses.min_by_key(|miss| miss.rule.distance(miss.rule.nearest_conditions(facts), facts))
    }
}

/// Such as `path /admin or /metrics`.
fn describe(condition: &Condition) -> String {
    let Condition { attribute, values, not_values } = condition;
    let credential = match attribute {
        Attribute::RequestPrincipal => Some("valid token"),
        Attribute::Principal | Attribute::Namespace => Some("mesh identity"),
        _ => None,
    };
    match (credential, &values[..], &not_values[..]) {
        (Some(credential), [any], []) if any == "*" => format!("a {credential}"),
        (Some(credential), [], [any]) if any == "*" => format!("no {credential}"),
        _ => {
            let wanted = (!values.is_empty()).then(|| values.join(" or "));
            let unwanted = (!not_values.is_empty()).then(|| format!("other than {}", not_values.join(" or ")));
            format!("{attribute} {}", wanted.into_iter().chain(unwanted).join(" "))
        }
    }
}
