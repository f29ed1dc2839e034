//! A DENY rule about HTTP names no port. On a TCP port it loses its HTTP conditions, and closes the port (AZ6).

use chainproof_mesh::inventory::{Inventory, Member};
use chainproof_mesh::{Mesh, Role, attachment};
use chainproof_planner::gateway_servers;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Action, Attribute, AuthorizationPolicy, AuthorizationRule, Condition};

use super::first_at_each_line;
use crate::lint::pods::services_of;
use crate::lint::rule::Rule;
use crate::lint::traffic::conditions;

pub(super) struct DenyClosesTcp;

impl Rule for DenyClosesTcp {
    fn check_inventory(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        let policies = &mesh.store.authorization;
        if policies.values().all(|policy| widened_rules(policy).next().is_none()) {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for member in &inventory.members {
            let Some(port) = tcp_port(mesh, member) else { continue };
            for policy in attachment::policies(mesh, &member.proxy, policies, None) {
                for (index, rule) in widened_rules(policy) {
                    let is_narrowed =
                        conditions(rule).any(|it| !it.attribute.needs_http() && it.attribute != Attribute::Port);
                    let which = if is_narrowed { " that meets its other conditions" } else { "" };
                    let message = format!(
                        "{} denies every TCP connection to port {port} of {}{which}: HTTP conditions count as met there (AZ6)",
                        policy.meta,
                        member.id()
                    );
                    let finding = Code::DenyClosesTcp.at(policy.meta.locate(&format!("/spec/rules/{index}")), message);
                    findings.push(finding.help("give the rule the `ports` that speak HTTP"));
                }
            }
        }
        first_at_each_line(findings)
    }
}

/// The rules that deny more on a TCP port than they say, each with its place.
fn widened_rules(policy: &AuthorizationPolicy) -> impl Iterator<Item = (usize, &AuthorizationRule)> {
    let denies = policy.spec.action == Action::Deny && !policy.is_dry_run();
    policy.spec.rules.iter().enumerate().filter(move |(_, rule)| denies && is_widened(rule))
}

fn is_widened(rule: &AuthorizationRule) -> bool {
    let has_port = |all: &[Condition]| all.iter().any(|condition| condition.attribute == Attribute::Port);
    let has_http = |all: &[Condition]| all.iter().any(|condition| condition.attribute.needs_http());
    let Some(when) = rule.when.as_deref().filter(|when| !has_port(when)) else { return false };
    let asks_of_client = has_http(when) || rule.sources.iter().any(|source| has_http(source));
    if rule.operations.is_empty() {
        return asks_of_client;
    }
    rule.operations.iter().any(|operation| !has_port(operation) && (asks_of_client || has_http(operation)))
}

/// One of the pod's ports that its proxy does not read as HTTP.
fn tcp_port(mesh: &Mesh, Member { proxy, .. }: &Member) -> Option<u16> {
    match proxy.role {
        Role::SidecarInbound => {
            let ports = services_of(mesh, proxy).into_iter().flat_map(|service| &service.ports);
            ports.filter(|port| port.protocol.is_tcp()).map(|port| port.target).min()
        }
        Role::Gateway => gateway_servers(mesh, proxy).iter().find(|on| !on.server.serves_http()).map(|on| on.port),
        Role::SidecarOutbound | Role::Waypoint => None,
    }
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{cart, check, check_among_pods};

    #[test]
    fn a_deny_rule_about_http_needs_a_port() {
        let deny = |rule: &str| resource("AuthorizationPolicy", "a", &format!("action: DENY, rules: [{{{rule}}}]"));
        let admin = "to: [{operation: {paths: [/admin]}}]";
        for (rule, expected) in [
            (admin, Warning("every TCP connection to port 9090 of shop/cart: HTTP")),
            ("from: [{source: {notRequestPrincipals: ['*']}}]", Warning("every TCP connection")),
            (&format!("from: [{{source: {{namespaces: [old]}}}}], {admin}"), Warning("meets its other conditions")),
            ("to: [{operation: {paths: [/admin], ports: ['8080']}}]", Nothing),
            (&format!("{admin}, when: [{{key: destination.port, values: ['8080']}}]"), Nothing),
            ("from: [{source: {namespaces: [old]}}]", Nothing),
        ] {
            check_among_pods(Code::DenyClosesTcp, &deny(rule), expected);
        }
        check(Code::DenyClosesTcp, &(cart() + &deny(admin)), Nothing);
    }
}
