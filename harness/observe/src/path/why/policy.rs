//! The policy that refused a request, at an Envoy or at ztunnel.

use chainproof_mesh::{Mesh, Role};
use chainproof_network::{Facts, Refusal, ztunnel};
use chainproof_planner::config::Peer;
use chainproof_resources::{Action, AuthorizationPolicy};
use itertools::{Itertools, join};

use super::rule::{Miss, Rule};
use super::{Obstacle, Why};
use crate::path::{Hop, HopRole, Journey, Passage, Security};

/// `matched` is Envoy's name for the rule that denied it, or `none` if no rule allowed it.
pub(super) fn denial(mesh: &Mesh, journey: &Journey, hop: &Hop, passage: &Passage, matched: &str) -> Why {
    let policies = passage.policies(mesh, &mesh.store.authorization);
    let proxy = &hop.pod.id;
    let client = client_of(journey, hop, passage);
    let facts = Facts {
        client: &client,
        trust_domain: mesh.config.trust_domain(),
        destination: passage.dial.destination,
        request: passage.logged.request.as_ref(),
    };
    let is_named = |rule: &Rule| {
        let meta = &rule.policy.meta;
        matched.contains(&format!("ns[{}]-policy[{}]-rule[{}]", meta.namespace, meta.name, rule.index))
    };
    if let Some(rule) = Rule::all_of(&policies).find(is_named) {
        return denied_by(proxy, rule, &facts);
    }
    let allowing =
        policies.into_iter().filter(|policy| policy.spec.action == Action::Allow && !policy.is_dry_run()).collect_vec();
    if matched != "none" || allowing.is_empty() {
        return Why::new(Obstacle::Denial, format!("{proxy} refuses it by an `rbac` filter that a patch has set up"));
    }
    not_allowed(proxy, &allowing, &facts)
}

/// `None` unless an AuthorizationPolicy is the cause.
pub(super) fn ztunnel_denial(mesh: &Mesh, journey: &Journey, refusal: &Refusal) -> Option<Why> {
    let (Refusal::Denied { port, .. } | Refusal::NotAllowed { port, .. }) = refusal else { return None };
    let (hop, earlier) = journey.hops.split_last()?;
    let sender = earlier.last().map(|sender| &sender.pod).or(journey.client.as_ref());
    let sender = sender.map(|pod| pod.peer()).unwrap_or_default();
    let client = if hop.tls == Security::Hbone { sender } else { Peer { ip: sender.ip, ..Peer::default() } };
    let destination = (hop.pod.address, *port).into();
    let facts = Facts { client: &client, trust_domain: mesh.config.trust_domain(), destination, request: None };
    let mut policies = ztunnel::policies(mesh, &hop.pod);
    policies.retain(|policy| refusal.policies().contains(&policy.meta.id()));

    let enforcer = format!("the ztunnel of {}", hop.pod.id);
    let mut why = match refusal {
        Refusal::Denied { rule, .. } => denied_by(&enforcer, Rule::all_of(&policies).nth(*rule)?, &facts),
        _ => not_allowed(&enforcer, &policies, &facts),
    };
    let is_unseen = |miss: Miss| miss.rule.policy.spec.action == Action::Allow && miss.rule.needs_waypoint();
    if Miss::nearest(&policies, &facts).is_some_and(is_unseen) {
        why.words += ". Only a waypoint can enforce such a rule";
    } else if earlier.last().is_some_and(|sender| sender.role == HopRole::Envoy(Role::Waypoint)) {
        why.words += ". Behind a waypoint, the client that ztunnel sees is the waypoint";
    }
    Some(why)
}

/// Who the proxy saw. A TCP chain does not report the identity, which is then that of the hop before.
fn client_of(journey: &Journey, hop: &Hop, passage: &Passage) -> Peer {
    let sender = journey.hops.iter().rev().nth(1).filter(|_| hop.tls == Security::Mtls).map(|sender| sender.pod.peer());
    let shown = passage.seen.principal.parse::<Peer>().ok().or(sender);
    shown.map_or_else(|| passage.dial.from.clone(), |identity| Peer { ip: passage.dial.from.ip, ..identity })
}

fn denied_by(enforcer: &str, rule: Rule, facts: &Facts) -> Why {
    let Rule { policy, index } = rule;
    let effect = if policy.spec.action == Action::Custom {
        format!("whose provider `{}` cannot be used", policy.spec.provider)
    } else if facts.request.is_none() && rule.needs_http() {
        format!("which denies {}. No HTTP is seen here, so the other conditions are enough", rule.scope(facts))
    } else {
        format!("which denies {}", rule.scope(facts))
    };
    let words = format!("{enforcer} refuses it by rules[{index}] of {}, {effect}", policy.meta.id());
    Why::new(Obstacle::Denial, words).because_of_field(policy.meta.id(), rule.pointer())
}

fn not_allowed(enforcer: &str, allowing: &[&AuthorizationPolicy], facts: &Facts) -> Why {
    let ids = || allowing.iter().map(|policy| policy.meta.id());
    let names = join(ids(), " or ");
    if Rule::all_of(allowing).next().is_none() {
        let words = format!("{enforcer} refuses it, since {names} has no rules, and so allows nothing");
        return Why::new(Obstacle::Denial, words).because(ids());
    }
    let words = format!("{enforcer} refuses it, since no rule of {names} allows it");
    let Some(Miss { rule, lack }) = Miss::nearest(allowing, facts) else {
        return Why::new(Obstacle::Denial, words).because(ids());
    };
    let nearest = rule.policy.meta.id();
    let owner = if allowing.len() > 1 { format!(" of {}", nearest.name) } else { String::new() };
    Why::new(Obstacle::Denial, format!("{words}. The nearest is rules[{}]{owner}: it needs {lack}", rule.index))
        .because_of_field(nearest.clone(), rule.pointer())
        .because(ids().filter(|id| *id != nearest))
}
