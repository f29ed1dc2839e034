//! What a pod's policies make of a proxy that calls it, as far as that is known without a request.

use std::net::SocketAddr;

use chainproof_mesh::{Mesh, attachment};
use chainproof_network::{Dataplane, Facts, Pod, ztunnel};
use chainproof_planner::config::Peer;
use chainproof_resources::{Action, Attribute, AuthorizationPolicy, AuthorizationRule, Condition, Service};

use super::Server;

pub(in crate::lint) enum Admission<'a> {
    /// The pod has no ALLOW policy.
    Open,
    /// A rule lets some of its requests in, or may.
    Allowed,
    Denied {
        policy: &'a AuthorizationPolicy,
        rule: usize,
    },
    NotAllowed(Vec<&'a AuthorizationPolicy>),
}

/// A pod, as the server that it calls sees it.
#[derive(Clone, Copy)]
pub(in crate::lint) struct Caller<'a, 'p> {
    pub mesh: &'a Mesh,
    pub pod: &'p Pod,
    pub destination: SocketAddr,
}

impl Admission<'_> {
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Denied { .. } | Self::NotAllowed(_))
    }
}

impl<'a, 'p> Caller<'a, 'p> {
    pub fn of(mesh: &'a Mesh, pod: &'p Pod, server: &Server) -> Self {
        Self { mesh, pod, destination: (server.pod.address, server.port).into() }
    }

    pub fn admission(self, server: &Server) -> Admission<'a> {
        let is_ambient = matches!(server.pod.dataplane, Dataplane::Ambient);
        let policies = match server.pod.sidecar_on(server.port) {
            Some(proxy) => {
                let attached = attachment::policies(self.mesh, proxy, &self.mesh.store.authorization, None);
                attached.into_iter().filter(|policy| !policy.is_dry_run()).collect()
            }
            None if is_ambient => ztunnel::policies(self.mesh, &server.pod),
            None => Vec::new(),
        };
        for &policy in policies.iter().filter(|policy| policy.spec.action == Action::Deny) {
            if let Some(rule) = policy.spec.rules.iter().position(|rule| self.meets(policy, rule) == Some(true)) {
                return Admission::Denied { policy, rule };
            }
        }
        let allowing: Vec<_> = policies.into_iter().filter(|policy| policy.spec.action == Action::Allow).collect();
        let may_allow = |policy: &&AuthorizationPolicy| {
            let mut enforced = policy.spec.rules.iter().filter(|rule| !(is_ambient && ztunnel::needs_waypoint(rule)));
            enforced.any(|rule| self.meets(policy, rule) != Some(false))
        };
        match allowing.iter().any(may_allow) {
            true => Admission::Allowed,
            false if allowing.is_empty() => Admission::Open,
            false => Admission::NotAllowed(allowing),
        }
    }

    /// `None` where that depends on the request, or on an address or an identity that the input does not give.
    pub fn meets(self, policy: &AuthorizationPolicy, rule: &AuthorizationRule) -> Option<bool> {
        let meets_all =
            |conditions: &[Condition]| all(conditions.iter().map(|condition| self.meets_one(policy, condition)));
        let meets_any = |choices: &[Vec<Condition>]| match choices {
            [] => Some(true),
            _ => any(choices.iter().map(|choice| meets_all(choice))),
        };
        let when = rule.when.as_deref().map_or(Some(false), meets_all);
        all([meets_any(&rule.sources), meets_any(&rule.operations), when].into_iter())
    }

    pub fn meets_one(self, policy: &AuthorizationPolicy, condition: &Condition) -> Option<bool> {
        let is_unknown = match condition.attribute {
            Attribute::SourceIp | Attribute::DestinationIp => true,
            Attribute::Principal | Attribute::ServiceAccount | Attribute::Namespace => self.pod.is_assumed(),
            _ => false,
        };
        if is_unknown {
            return None;
        }
        let client = &Peer { ip: None, ..self.pod.peer() };
        let in_domain = |trust_domain| {
            let facts = Facts { client, trust_domain, destination: self.destination, request: None };
            facts.meet(condition, &policy.meta.namespace)
        };
        // Only a sidecar takes `cluster.local` and the aliases for the trust domain, so where they differ it is open.
        let own = in_domain(self.mesh.config.trust_domain());
        let mut aliases = self.mesh.config.trust_domains().chain(["cluster.local"]);
        own.filter(|_| {
            aliases.all(|alias| in_domain(alias) == own) || (own == Some(true) && !condition.values.is_empty())
        })
    }
}

/// Those with which a waypoint may refuse a request for a service, or without one for a pod.
pub(in crate::lint) fn waypoint_policies<'a>(
    mesh: &'a Mesh,
    waypoint: &Pod,
    service: Option<&Service>,
) -> Vec<&'a AuthorizationPolicy> {
    let Dataplane::Waypoint(proxy) = &waypoint.dataplane else { return Vec::new() };
    let attached = attachment::policies(mesh, proxy, &mesh.store.authorization, service).into_iter();
    attached.filter(|policy| policy.spec.action != Action::Audit && !policy.is_dry_run()).collect()
}

/// Those of its sources, its operations and its `when`.
pub(in crate::lint) fn conditions(rule: &AuthorizationRule) -> impl Iterator<Item = &Condition> {
    rule.sources.iter().chain(&rule.operations).chain(&rule.when).flatten()
}

fn all(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    any(answers.map(|answer| answer.map(|holds| !holds))).map(|fails| !fails)
}

fn any(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut is_known = true;
    for answer in answers {
        if answer == Some(true) {
            return answer;
        }
        is_known &= answer.is_some();
    }
    is_known.then_some(false)
}
