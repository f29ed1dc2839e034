//! What ztunnel enforces for a pod, in a form that leaves out how the policies spell it (ZT2 to ZT4).

use std::collections::BTreeSet;

use chainproof_mesh::Mesh;
use chainproof_planner::mtls_policy;
use chainproof_resources::{Action, Attribute, AuthorizationRule, Condition, MtlsMode, ResourceId};
use itertools::Itertools;

use super::policy::{is_seen_at_end, is_seen_in_when, needs_waypoint, policies};
use crate::Pod;

/// No policy can name it, so it stands for the ports that none names.
const OTHER_PORT: u16 = 0;
const ANYONE: &str = "anyone";

/// Two pods for which these are equal admit the same connections. Each entry is in words.
#[derive(Debug, PartialEq, Eq)]
pub struct Enforced {
    pub allowed: BTreeSet<String>,
    pub denied: BTreeSet<String>,
    /// The ports that refuse plain text.
    pub strict_ports: BTreeSet<String>,
}

/// What the names in a policy are relative to.
#[derive(Clone, Copy)]
struct Home<'a> {
    namespace: &'a str,
    trust_domain: &'a str,
}

impl Enforced {
    pub fn on(mesh: &Mesh, pod: &Pod) -> Self {
        let mut allowed = BTreeSet::new();
        let mut denied = BTreeSet::new();
        let policies = policies(mesh, pod);
        for policy in &policies {
            let home = Home { namespace: &policy.meta.namespace, trust_domain: mesh.config.trust_domain() };
            for rule in &policy.spec.rules {
                match policy.spec.action {
                    Action::Deny => denied.extend(connections_of(rule, home)),
                    _ if needs_waypoint(rule) => {}
                    _ => allowed.extend(connections_of(rule, home)),
                }
            }
        }
        if allowed.contains(ANYONE) || policies.iter().all(|policy| policy.spec.action == Action::Deny) {
            allowed = BTreeSet::from([ANYONE.to_owned()]);
        }
        Self { allowed, denied, strict_ports: strict_ports(mesh, pod) }
    }

    /// The PeerAuthentications that decide the mode of some port of the pod.
    pub fn peer_authentications(mesh: &Mesh, pod: &Pod) -> Vec<ResourceId> {
        let ports = named_ports(mesh, pod).into_iter().chain([OTHER_PORT]);
        let deciding = ports.filter_map(|port| mtls_policy(mesh, &pod.namespace, &pod.labels, port));
        deciding.map(|(_, policy)| policy.meta.id()).unique().collect()
    }
}

fn named_ports(mesh: &Mesh, pod: &Pod) -> BTreeSet<u16> {
    let near = mesh.store.peer_authentication.near(&pod.namespace, &pod.labels);
    near.into_iter().flat_map(|policy| policy.spec.port_level_mtls.keys().copied()).collect()
}

fn strict_ports(mesh: &Mesh, pod: &Pod) -> BTreeSet<String> {
    let is_strict = |port| matches!(mtls_policy(mesh, &pod.namespace, &pod.labels, port), Some((MtlsMode::Strict, _)));
    let is_usual = is_strict(OTHER_PORT);
    let exceptions = named_ports(mesh, pod).into_iter().filter(|&port| is_strict(port) != is_usual).collect_vec();
    match (is_usual, &exceptions[..]) {
        (true, []) => ["every port".to_owned()].into(),
        (true, _) => [format!("every port but {}", exceptions.iter().join(" and "))].into(),
        (false, _) => exceptions.iter().map(|port| format!("port {port}")).collect(),
    }
}

/// One entry for each source with each operation. A part with nothing that ztunnel can see matches no connection.
fn connections_of(rule: &AuthorizationRule, home: Home) -> Vec<String> {
    let Some(when) = rule.when.as_ref().filter(|when| when.iter().all(is_seen_in_when)) else { return Vec::new() };
    let seen = |choices: &[Vec<Condition>]| -> Vec<Vec<String>> {
        if choices.is_empty() {
            return vec![Vec::new()];
        }
        let is_seen = |one: &&Condition| is_seen_at_end(one);
        let in_words = |all: &Vec<Condition>| all.iter().filter(is_seen).map(|one| words(one, home)).collect_vec();
        choices.iter().map(in_words).filter(|conditions| !conditions.is_empty()).collect()
    };
    let combine = |(source, operation): (Vec<String>, Vec<String>)| {
        let when = when.iter().map(|condition| words(condition, home));
        let all = source.into_iter().chain(operation).chain(when).sorted().dedup().join(" with ");
        if all.is_empty() { ANYONE.to_owned() } else { all }
    };
    seen(&rule.sources).into_iter().cartesian_product(seen(&rule.operations)).map(combine).collect()
}

fn words(Condition { attribute, values, not_values }: &Condition, home: Home) -> String {
    let in_full = |value: &String| match attribute {
        Attribute::ServiceAccount if !value.contains('/') => format!("{}/{value}", home.namespace),
        Attribute::Principal if !value.starts_with('*') && value.split('/').next() != Some(home.trust_domain) => {
            format!("{value} (not of this trust domain)")
        }
        _ => value.clone(),
    };
    let any_of = |values: &[String]| values.iter().map(in_full).sorted().dedup().join(" or ");
    let wanted = (!values.is_empty()).then(|| any_of(values));
    let unwanted = (!not_values.is_empty()).then(|| format!("other than {}", any_of(not_values)));
    format!("{attribute} {}", wanted.into_iter().chain(unwanted).join(" "))
}
