//! The policy and the condition that refused a request.

use chainproof_mesh::Mesh;
use chainproof_network::Facts;
use chainproof_planner::config::Peer;
use chainproof_resources::{Action, AuthorizationPolicy, AuthorizationRule, Condition};
use itertools::{Itertools, join};

use super::{Obstacle, Why};
use crate::path::{Hop, Journey, Passage, Security};

/// `matched` is Envoy's name for the rule that denied it, or `none` if no rule allowed it.
pub(super) fn denial(mesh: &Mesh, journey: &Journey, hop: &Hop, passage: &Passage, matched: &str) -> Why {
    let policies = passage.policies(mesh, &mesh.store.authorization);
    let proxy = &hop.pod.id;
    let mut rules = policies
        .iter()
        .flat_map(|&policy| policy.spec.rules.iter().enumerate().map(move |(index, rule)| (policy, index, rule)));
    let is_named = |policy: &AuthorizationPolicy, index: usize| {
        matched.contains(&format!("ns[{}]-policy[{}]-rule[{index}]", policy.meta.namespace, policy.meta.name))
    };
    if let Some((policy, index, rule)) = rules.find(|(policy, index, _)| is_named(policy, *index)) {
        let conditions = conditions_of(rule).map(describe).join(", ");
        let scope = if conditions.is_empty() { "everything".to_owned() } else { conditions };
        let dropped =
            conditions_of(rule).any(|condition| condition.attribute.needs_http()) && passage.logged.request.is_none();
        let remark = if dropped { ". On a TCP port it denies without its HTTP conditions" } else { "" };
        let words =
            format!("{proxy} refuses it by rules[{index}] of {}, which denies {scope}{remark}", policy.meta.id());
        return Why::new(Obstacle::Denial, words).because([policy.meta.id()]);
    }
    let allowing =
        policies.into_iter().filter(|policy| policy.spec.action == Action::Allow && !policy.is_dry_run()).collect_vec();
    if matched != "none" || allowing.is_empty() {
        return Why::new(Obstacle::Denial, format!("{proxy} refuses it by an `rbac` filter that a patch has set up"));
    }
    let client = client_of(journey, hop, passage);
    let facts = Facts {
        client: &client,
        trust_domain: mesh.config.trust_domain(),
        destination: passage.dial.destination,
        request: passage.logged.request.as_ref(),
    };
    let names = join(allowing.iter().map(|policy| policy.meta.id()), " or ");
    let nearest = nearest_miss(&allowing, &facts).map(|miss| format!(". {miss}")).unwrap_or_default();
    Why::new(Obstacle::Denial, format!("{proxy} refuses it, since no rule of {names} allows it{nearest}"))
        .because(allowing.iter().map(|policy| policy.meta.id()))
}

/// Who the proxy saw. A TCP chain does not report the identity, which is then that of the hop before.
fn client_of(journey: &Journey, hop: &Hop, passage: &Passage) -> Peer {
    let sender = journey.hops.iter().rev().nth(1).filter(|_| hop.tls == Security::Mtls).map(|sender| sender.pod.peer());
    let shown = passage.seen.principal.parse::<Peer>().ok().or(sender);
    shown.map_or_else(|| passage.dial.from.clone(), |identity| Peer { ip: passage.dial.from.ip, ..identity })
}

fn conditions_of(rule: &AuthorizationRule) -> impl Iterator<Item = &Condition> {
    rule.sources.iter().chain(&rule.operations).chain(&rule.when).flatten()
}

/// The rule with the fewest conditions that are known to fail, and the first that keeps it from matching.
fn nearest_miss(policies: &[&AuthorizationPolicy], facts: &Facts) -> Option<String> {
    let misses = policies.iter().flat_map(|policy| {
        let rules = policy.spec.rules.iter().enumerate();
        rules.map(move |(index, rule)| (policy, index, unmet(rule, &policy.meta.namespace, facts)))
    });
    let (policy, index, unmet) =
        misses.filter(|(.., unmet)| !unmet.is_empty()).min_by_key(|(.., unmet)| distance(unmet))?;
    let first = unmet.iter().min_by_key(|unmet| !unmet.is_certain)?.condition;
    let found = match facts.value_of(&first.attribute) {
        Some(value) if value.is_empty() => ", and the client showed no identity".to_owned(),
        Some(value) => format!(", and this has {value}"),
        None if first.attribute.needs_http() && facts.request.is_none() => ", which a TCP port cannot show".to_owned(),
        None => String::new(),
    };
    let owner = if policies.len() > 1 { format!(" of {}", policy.meta.name) } else { String::new() };
    Some(format!("The nearest is rules[{index}]{owner}: it needs {}{found}", describe(first)))
}

struct Unmet<'a> {
    condition: &'a Condition,
    /// False where the facts do not say.
    is_certain: bool,
}

fn distance(unmet: &[Unmet]) -> [usize; 2] {
    [unmet.iter().filter(|one| one.is_certain).count(), unmet.len()]
}

/// Of the rule's nearest source, its nearest operation, and its `when`.
fn unmet<'a>(rule: &'a AuthorizationRule, namespace: &str, facts: &Facts) -> Vec<Unmet<'a>> {
    let among = |conditions: &'a Vec<Condition>| {
        let judged = conditions.iter().map(|condition| (condition, facts.meet(condition, namespace)));
        let failing = judged.filter(|(_, is_met)| *is_met != Some(true));
        failing.map(|(condition, is_met)| Unmet { condition, is_certain: is_met.is_some() }).collect_vec()
    };
    let parts = [&rule.sources[..], &rule.operations, rule.when.as_slice()];
    parts
        .into_iter()
        .filter_map(|choices| choices.iter().map(among).min_by_key(|unmet| distance(unmet)))
        .flatten()
        .collect()
}

/// Such as `paths /admin or /metrics`.
fn describe(condition: &Condition) -> String {
    let Condition { attribute, values, not_values } = condition;
    let wanted = (!values.is_empty()).then(|| values.join(" or "));
    let unwanted = (!not_values.is_empty()).then(|| format!("other than {}", not_values.join(" or ")));
    format!("{attribute} {}", wanted.into_iter().chain(unwanted).join(" "))
}
