//! A policy selects an ambient pod, and asks for what ztunnel cannot do (ZT3, ZT4).

use std::collections::HashSet;

use chainproof_mesh::{Mesh, Selectable};
use chainproof_network::{Dataplane, ztunnel};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::DATAPLANE_MODE_LABEL;
use chainproof_resources::{
    Action, Attribute, AuthorizationPolicy, AuthorizationRule, Kind, Policy, RequestAuthentication, selects,
};
use itertools::Itertools;

use crate::lint::rule::Rule;
use crate::lint::traffic::Traffic;

pub(super) struct NeedsWaypoint;

const HELP: &str = "give the Service a waypoint, and attach this there with `targetRefs`, in place of a selector";

impl Rule for NeedsWaypoint {
    fn check_traffic(&self, traffic: &Traffic) -> Vec<Finding> {
        let mesh = traffic.mesh;
        if !mesh.install.is_ambient {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for (policy, pods) in on_ambient_pods(traffic, &mesh.store.authorization) {
            findings.extend(check_authorization(mesh, policy, &pods));
        }
        for (policy, pods) in on_ambient_pods(traffic, &mesh.store.authentication) {
            findings.extend(check_authentication(mesh, policy, &pods));
        }
        findings
    }
}

/// The policies that select an ambient pod, each with words for the first.
fn on_ambient_pods<'a, T>(traffic: &Traffic<'a>, policies: &'a Selectable<Policy<T>>) -> Vec<(&'a Policy<T>, String)> {
    let mesh = traffic.mesh;
    let mut found = Vec::new();
    let mut meant_for_others = HashSet::new();
    for pod in traffic.network().pods() {
        let near = [&pod.namespace, &mesh.root_namespace].map(|namespace| policies.near(namespace, &pod.labels));
        for policy in near.into_iter().flatten().filter(|policy| selects(&policy.attachment.selector, &pod.labels)) {
            if matches!(pod.dataplane, Dataplane::Ambient) {
                found.push((&**policy, pod));
            } else {
                meant_for_others.insert(policy.meta.id());
            }
        }
    }
    let first = found.into_iter().unique_by(|(policy, _)| policy.meta.id());
    let mut found: Vec<_> = first.map(|(policy, pod)| (policy, format!("the ambient pod {}", pod.id))).collect();
    for namespace in unseen_ambient_namespaces(mesh) {
        let left = policies.get(namespace).iter().filter(|policy| !meant_for_others.contains(&policy.meta.id()));
        found.extend(left.map(|policy| (&**policy, format!("the ambient pods of {namespace}"))));
    }
    let untargeted = found.into_iter().filter(|(policy, _)| policy.attachment.targets.is_empty());
    untargeted.unique_by(|(policy, _)| policy.meta.id()).collect()
}

/// Those whose workloads the input lacks.
fn unseen_ambient_namespaces(mesh: &Mesh) -> impl Iterator<Item = &str> {
    let ambient = mesh.resources_of(Kind::Namespace).filter(|meta| {
        let label = |key: &str| meta.manifest.labels.get(key).map(String::as_str);
        label(DATAPLANE_MODE_LABEL) == Some("ambient") && label("istio-injection") != Some("enabled")
    });
    ambient.map(|meta| meta.name.as_str()).filter(|namespace| !mesh.shows_workloads_of(namespace))
}

fn check_authorization(mesh: &Mesh, policy: &AuthorizationPolicy, pods: &str) -> Vec<Finding> {
    let meta = &policy.meta;
    let finding = |pointer: &str, what: String| {
        Code::NeedsWaypoint.at(meta.locate(pointer), format!("{meta} selects {pods}, but {what}")).help(HELP)
    };
    let is_tried_out = policy.is_dry_run() && mesh.control_plane.dialect.security.ztunnel_skips_dry_run;
    match policy.spec.action {
        Action::Audit => Vec::new(),
        _ if is_tried_out => Vec::new(),
        Action::Custom => {
            vec![finding("/spec/action", "ztunnel calls no provider, so requests pass unchecked (ZT3)".to_owned())]
        }
        Action::Allow | Action::Deny => {
            let unenforced = policy.spec.rules.iter().enumerate().filter_map(|(index, rule)| {
                let unseen = ztunnel::unseen(rule).map(|condition| noun(&condition.attribute)).unique().join(" or ");
                let what = format!("ztunnel sees no {unseen}, so {} (ZT4)", effect(policy.spec.action, rule));
                (!unseen.is_empty()).then(|| finding(&format!("/spec/rules/{index}"), what))
            });
            unenforced.collect()
        }
    }
}

fn noun(attribute: &Attribute) -> String {
    match attribute {
        Attribute::RequestPrincipal | Attribute::Claim(_) => "token".to_owned(),
        Attribute::Header(_) => "header".to_owned(),
        Attribute::ServiceAccount => "`source.serviceAccount`".to_owned(),
        other => other.to_string(),
    }
}

fn effect(action: Action, rule: &AuthorizationRule) -> &'static str {
    match action {
        Action::Deny if ztunnel::can_deny(rule) => "this rule denies every connection that has its other fields",
        Action::Deny => "this rule denies nothing",
        _ => "this rule allows nothing, and its requests are refused unless another allows them",
    }
}

fn check_authentication(mesh: &Mesh, policy: &RequestAuthentication, pods: &str) -> Option<Finding> {
    let meta = &policy.meta;
    let message = format!("{meta} selects {pods}, but ztunnel checks no token, so a bad one is let in (ZT3)");
    let finding = Code::NeedsWaypoint.at(meta.locate("/spec/jwtRules"), message).help(HELP);
    // One for the whole mesh is mostly written for its gateways.
    let is_mesh_wide = meta.namespace == mesh.root_namespace && policy.attachment.selector.is_empty();
    (!policy.spec.jwt_rules.is_empty()).then(|| if is_mesh_wide { finding.noted() } else { finding })
}

#[cfg(test)]
mod tests {
    use chainproof_network::testing::NAMESPACES;
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Note, Nothing, Warning};
    use crate::lint::testing::{check, check_among_pods};

    const GET: &str = "rules: [{to: [{operation: {methods: [GET]}}]}]";

    #[test]
    fn zt4_a_rule_that_needs_http_says_what_becomes_of_it() {
        let deny = |operation: &str| format!("action: DENY, rules: [{{to: [{{operation: {{{operation}}}}}]}}]");
        let token = "rules: [{from: [{source: {requestPrincipals: ['*']}}]}]";
        for (id, spec, expected) in [
            ("pay/p", GET, Warning("sees no method, so this rule allows nothing")),
            ("pay/p", token, Warning("sees no token")),
            ("pay/p", &deny("paths: [/admin]"), Warning("sees no path, so this rule denies nothing")),
            ("pay/p", &deny("paths: [/admin], ports: ['80']"), Warning("denies every connection")),
            ("pay/p", &deny("ports: ['80']"), Nothing),
            ("pay/p", "action: CUSTOM, provider: {name: a}, rules: [{}]", Warning("requests pass unchecked")),
            ("pay/p", &format!("action: AUDIT, {GET}"), Nothing),
            ("pay/p", &format!("selector: {{matchLabels: {{app: till}}}}, {GET}"), Warning("ambient pod pay/till")),
            ("pay/p", &format!("targetRefs: [{{group: '', kind: Service, name: till}}], {GET}"), Nothing),
            ("istio-system/p", GET, Warning("ambient pod pay/ledger")),
            ("shop/p", GET, Nothing),
        ] {
            check_among_pods(Code::NeedsWaypoint, &resource("AuthorizationPolicy", id, spec), expected);
        }
    }

    #[test]
    fn ztunnel_checks_no_token() {
        for (id, expected) in
            [("pay/p", Warning("checks no token")), ("istio-system/p", Note("checks no token")), ("shop/p", Nothing)]
        {
            let spec = "jwtRules: [{issuer: a, jwksUri: 'https://a.example.com'}]";
            check_among_pods(Code::NeedsWaypoint, &resource("RequestAuthentication", id, spec), expected);
        }
    }

    #[test]
    fn the_namespace_speaks_for_workloads_that_the_input_lacks() {
        for (labels, expected) in [("app: till", Warning("the ambient pods of pay")), ("istio: ingress", Nothing)] {
            let spec = format!("selector: {{matchLabels: {{{labels}}}}}, {GET}");
            let yaml = NAMESPACES.to_owned() + &resource("AuthorizationPolicy", "pay/p", &spec);
            check(Code::NeedsWaypoint, &yaml, expected);
        }
    }
}
