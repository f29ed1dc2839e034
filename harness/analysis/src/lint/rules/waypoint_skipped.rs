//! A gateway or a sidecar goes straight to a service's pods, and so past the policies of its waypoint (ZT1, WP9).

use chainproof_network::Pod;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Action, AuthorizationPolicy, Labels, Service};

use crate::lint::rule::Rule;
use crate::lint::traffic::{Admission, Caller, Route, Server, Traffic, waypoint_policies};

pub(super) struct WaypointSkipped;

impl Rule for WaypointSkipped {
    fn check_traffic(&self, traffic: &Traffic) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (service, waypoint) in &traffic.behind_waypoints() {
            let policies = waypoint_policies(traffic.mesh, waypoint, Some(service));
            // One that refuses requests outright says most about what is lost.
            let Some(policy) = policies.iter().copied().rev().min_by_key(|policy| policy.spec.action == Action::Allow)
            else {
                continue;
            };
            let guarded = Guarded { traffic, service, waypoint, policy };
            if traffic.mesh.waypoints.in_front_of(service).is_none() {
                findings.extend(traffic.routes_to(service).iter().filter_map(|route| guarded.by_gateway(route)));
            }
            findings.extend(guarded.by_sidecar());
        }
        super::first_at_each_line(findings)
    }
}

/// A service whose waypoint has a policy for it.
struct Guarded<'a, 't> {
    traffic: &'a Traffic<'t>,
    service: &'a Service,
    waypoint: &'a Pod,
    policy: &'a AuthorizationPolicy,
}

impl Guarded<'_, '_> {
    fn by_gateway(&self, route: &Route) -> Option<Finding> {
        let gateway = route.gateway.as_ref()?;
        let admissions = self.admissions(gateway, &self.traffic.servers_of(route, self.service));
        let effect = if !admissions.is_empty() && admissions.iter().all(Admission::is_refusal) {
            "and the pods' own policy refuses them".to_owned()
        } else {
            format!("so they do not meet {}", self.policy.meta)
        };
        let message = format!(
            "{} sends the requests of the gateway {} to {} past its waypoint {}, {effect} (WP9)",
            route.meta, gateway.id, self.service.host, self.waypoint.id
        );
        let help = "label the Service or its Namespace `istio.io/ingress-use-waypoint: \"true\"`";
        let finding = Code::WaypointSkipped.at(route.locate(), message).help(help);
        Some(if self.is_deliberate(&admissions) { finding.noted() } else { finding })
    }

    fn by_sidecar(&self) -> Option<Finding> {
        let ports = self.service.stream_ports();
        let servers: Vec<_> = ports.flat_map(|port| self.traffic.servers(self.service, port, &Labels::new())).collect();
        let (client, admissions) = self.traffic.sidecar_clients(&servers).find_map(|pod| {
            let admissions = self.admissions(pod, &servers);
            (admissions.is_empty() || !admissions.iter().all(Admission::is_refusal)).then_some((pod, admissions))
        })?;
        let message = format!(
            "{} is enforced by the waypoint {}, but a pod with a sidecar, such as {}, reaches {} without it (ZT1)",
            self.policy.meta, self.waypoint.id, client.id, self.service.host
        );
        let help = if servers.is_empty() {
            "move the clients to ambient mode"
        } else {
            "move the clients to ambient mode, or give the pods a policy that allows only the waypoint"
        };
        let finding = Code::WaypointSkipped.at(self.policy.meta.locate("/metadata/name"), message).help(help);
        Some(if self.is_deliberate(&admissions) { finding.noted() } else { finding })
    }

    fn admissions(&self, client: &Pod, servers: &[Server]) -> Vec<Admission<'_>> {
        servers.iter().map(|server| Caller::of(self.traffic.mesh, client, server).admission(server)).collect()
    }

    /// Whether the waypoint only lists who may come in, and the pods' own list has this client.
    fn is_deliberate(&self, admissions: &[Admission]) -> bool {
        self.policy.spec.action == Action::Allow
            && admissions.iter().any(|admission| matches!(admission, Admission::Allowed))
            && !admissions.iter().any(|admission| matches!(admission, Admission::Open))
    }
}

#[cfg(test)]
mod tests {
    use chainproof_network::testing::{NAMESPACES, deployment};
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Note, Nothing, Warning};
    use crate::lint::testing::{BANK, check, from_outside, with_waypoint};

    fn at_waypoint(action: &str) -> String {
        let spec = format!("{BANK}, action: {action}, rules: [{{to: [{{operation: {{paths: [/admin]}}}}]}}]");
        resource("AuthorizationPolicy", "pay/w", &spec)
    }

    fn pod_allows(namespaces: &str) -> String {
        resource(
            "AuthorizationPolicy",
            "pay/p",
            &format!("rules: [{{from: [{{source: {{namespaces: [{namespaces}]}}}}]}}]"),
        )
    }

    #[test]
    fn wp9_a_gateway_meets_a_waypoint_only_by_the_label() {
        let label = "istio.io/ingress-use-waypoint: 'true'";
        let gateway = deployment("istio-system/edge", "labels: {istio: ingressgateway}") + &from_outside("bank.pay");
        for (labels, policies, expected) in [
            ("", at_waypoint("DENY"), Warning("so they do not meet AuthorizationPolicy pay/w")),
            (label, at_waypoint("DENY"), Nothing),
            ("", at_waypoint("AUDIT"), Nothing),
            ("", at_waypoint("DENY") + &pod_allows("pay"), Warning("the pods' own policy refuses them")),
            ("", at_waypoint("ALLOW") + &pod_allows("pay, istio-system"), Note("ingress-use-waypoint")),
        ] {
            let yaml = format!("{NAMESPACES}{gateway}{}{policies}", with_waypoint("pay", labels));
            check(Code::WaypointSkipped, &yaml, expected);
        }
    }

    #[test]
    fn zt1_a_sidecar_meets_no_waypoint() {
        for (client, policies, expected) in [
            ("shop/web", at_waypoint("DENY"), Warning("such as shop/web, reaches bank.pay.svc.cluster.local")),
            ("shop/web", at_waypoint("DENY") + &pod_allows("pay"), Nothing),
            ("shop/web", String::new(), Nothing),
            ("pay/till", at_waypoint("DENY"), Nothing),
        ] {
            let yaml = format!("{NAMESPACES}{}{}{policies}", deployment(client, ""), with_waypoint("pay", ""));
            check(Code::WaypointSkipped, &yaml, expected);
        }
    }
}
