//! A pod's policy is written for its clients, and sees only their waypoint, which it refuses (ZT3).

use chainproof_mesh::Mesh;
use chainproof_network::{Dataplane, Place, Pod, ztunnel};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Action, Attribute, AuthorizationPolicy, AuthorizationRule, Condition, Labels, Service};

use crate::lint::rule::Rule;
use crate::lint::traffic::{Admission, Caller, Server, Traffic, conditions, waypoint_policies};

pub(super) struct WaypointRefused;

impl Rule for WaypointRefused {
    fn check_traffic(&self, traffic: &Traffic) -> Vec<Finding> {
        let mesh = traffic.mesh;
        if !mesh.install.is_ambient || mesh.store.authorization.values().next().is_none() {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for (service, waypoint) in traffic.behind_waypoints() {
            let servers = service.stream_ports().flat_map(|port| traffic.servers(service, port, &Labels::new()));
            let passage = Passage { traffic, waypoint: &waypoint, service: Some(service) };
            findings.extend(servers.filter_map(|server| passage.check(&server)));
        }
        for pod in traffic.network().pods() {
            let Some(waypoint) = traffic.network().waypoint_of(&Place::Pod(pod.clone())) else { continue };
            let passage = Passage { traffic, waypoint: &waypoint, service: None };
            let ports = traffic.network().served_ports(pod);
            findings
                .extend(ports.filter_map(|served| passage.check(&Server { pod: pod.clone(), port: served.target })));
        }
        super::first_at_each_line(findings)
    }
}

/// The way through a waypoint to a service, or without one to a pod's own address.
struct Passage<'a, 't> {
    traffic: &'a Traffic<'t>,
    waypoint: &'a Pod,
    service: Option<&'a Service>,
}

impl Passage<'_, '_> {
    fn check(&self, server: &Server) -> Option<Finding> {
        let mesh = self.traffic.mesh;
        let caller = Caller::of(mesh, self.waypoint, server);
        let principal = principal(mesh, self.waypoint);
        let (policy, pointer, help) = match caller.admission(server) {
            Admission::Denied { policy, rule } if conditions(&policy.spec.rules[rule]).any(is_about_client) => {
                (policy, format!("/spec/rules/{rule}"), format!("leave the principal {principal} out of this rule"))
            }
            Admission::NotAllowed(policies) => {
                let policy = self.at_fault(&policies, caller, server)?;
                (policy, "/spec/rules".to_owned(), format!("allow the principal {principal} here"))
            }
            _ => return None,
        };
        let message = format!(
            "{} refuses the waypoint {} on port {} of {}, which sees it in place of the client, so all requests \
             through it fail (ZT3)",
            policy.meta, self.waypoint.id, server.port, server.pod.id
        );
        let help = format!("{help}, and name the clients in a policy with `targetRefs`");
        Some(Code::WaypointRefused.at(policy.meta.locate(&pointer), message).help(help))
    }

    /// The policy that shows that the port is meant to be open. It is closed on purpose if nothing allows a client.
    fn at_fault<'p>(
        &self,
        policies: &[&'p AuthorizationPolicy],
        caller: Caller,
        server: &Server,
    ) -> Option<&'p AuthorizationPolicy> {
        let is_ambient = matches!(server.pod.dataplane, Dataplane::Ambient);
        let opens_port = |policy: &AuthorizationPolicy, rule: &AuthorizationRule| {
            let may_meet = |condition: &Condition| {
                is_about_client(condition) || caller.meets_one(policy, condition) != Some(false)
            };
            let is_on_port = rule.operations.is_empty() || rule.operations.iter().any(|one| one.iter().all(may_meet));
            let is_enforced = !(is_ambient && ztunnel::needs_waypoint(rule));
            is_enforced
                && is_on_port
                && rule.when.iter().flatten().all(may_meet)
                && !self.is_for_a_gateway(policy, rule, server)
        };
        let narrowest_first = || policies.iter().copied().rev();
        let for_clients =
            narrowest_first().find(|policy| policy.spec.rules.iter().any(|rule| opens_port(policy, rule)));
        let at_waypoint = waypoint_policies(self.traffic.mesh, self.waypoint, self.service);
        let waypoint_allows = at_waypoint.iter().any(|it| it.spec.action == Action::Allow && !it.spec.rules.is_empty());
        for_clients.or_else(|| narrowest_first().next().filter(|_| waypoint_allows))
    }

    /// Whether the rule names only gateways that go straight to the pod, and so works as it is.
    fn is_for_a_gateway(&self, policy: &AuthorizationPolicy, rule: &AuthorizationRule, server: &Server) -> bool {
        let mesh = self.traffic.mesh;
        let Some(service) = self.service.filter(|service| mesh.waypoints.in_front_of(service).is_none()) else {
            return false;
        };
        let gateways = || self.traffic.routes_to(service).iter().filter_map(|route| route.gateway.as_deref());
        let names_gateway = |condition: &Condition, value: &String| {
            let only = Condition { values: vec![value.clone()], ..condition.about(condition.attribute.clone()) };
            gateways().any(|gateway| match Caller::of(mesh, gateway, server).meets_one(policy, &only) {
                Some(is_met) => is_met,
                None => value.contains(&gateway.namespace),
            })
        };
        let mut named = conditions(rule).filter(|condition| is_about_client(condition));
        named.all(|it| !it.values.is_empty() && it.values.iter().all(|value| names_gateway(it, value)))
    }
}

fn is_about_client(condition: &Condition) -> bool {
    matches!(condition.attribute, Attribute::Principal | Attribute::ServiceAccount | Attribute::Namespace)
}

fn principal(mesh: &Mesh, pod: &Pod) -> String {
    format!("{}/ns/{}/sa/{}", mesh.config.trust_domain(), pod.namespace, pod.service_account)
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{BANK, check_among_pods, from_outside, with_waypoint};

    #[test]
    fn zt3_a_pod_must_admit_its_waypoint() {
        let on_pod = |spec: &str| {
            resource("AuthorizationPolicy", "pay/p", &format!("selector: {{matchLabels: {{app: bank}}}}, {spec}"))
        };
        let from = |source: &str| format!("rules: [{{from: [{{source: {{{source}}}}}]}}]");
        let till = from("principals: [cluster.local/ns/pay/sa/till]");
        let other_port = till.replace("}]}]", "}], to: [{operation: {ports: ['9']}}]}]");
        let at_waypoint = resource("AuthorizationPolicy", "pay/w", &format!("{BANK}, {till}"));
        for (yaml, expected) in [
            (on_pod(&till), Warning("allow the principal cluster.local/ns/pay/sa/gate")),
            (on_pod(&from("principals: [cluster.local/ns/pay/sa/gate]")), Nothing),
            (on_pod(&from("namespaces: [pay]")), Nothing),
            (on_pod(&from("namespaces: [shop]")), Warning("refuses the waypoint pay/gate on port 80 of pay/bank")),
            (on_pod(&from("ipBlocks: [10.0.0.0/8]")), Nothing),
            (on_pod(&format!("action: DENY, {}", till.replace("princ", "notPrinc"))), Warning("out of this rule")),
            (on_pod("action: DENY, rules: [{to: [{operation: {ports: ['80']}}]}]"), Nothing),
            (on_pod(&other_port), Nothing),
            (on_pod(""), Nothing),
            (on_pod("") + &at_waypoint, Warning("AuthorizationPolicy pay/p refuses")),
            (on_pod(&from("namespaces: [istio-system]")) + &from_outside("bank.pay"), Nothing),
        ] {
            check_among_pods(Code::WaypointRefused, &(with_waypoint("pay", "") + &yaml), expected);
        }
    }

    #[test]
    fn a_sidecar_sees_the_waypoint_too() {
        for (account, expected) in [("web", Warning("refuses the waypoint shop/gate")), ("gate", Nothing)] {
            let rule =
                format!("from: [{{source: {{serviceAccounts: [{account}]}}}}], to: [{{operation: {{paths: [/a]}}}}]");
            let policy = resource("AuthorizationPolicy", "shop/p", &format!("rules: [{{{rule}}}]"));
            check_among_pods(Code::WaypointRefused, &(with_waypoint("shop", "") + &policy), expected);
        }
    }
}
