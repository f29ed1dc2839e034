//! One proxy removes a request's token, and the next has a policy that asks for it (AZ9).

use std::collections::HashMap;
use std::net::SocketAddr;

use chainproof_mesh::{Mesh, Proxy, attachment};
use chainproof_network::{Dataplane, Pod};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Action, Attribute, AuthorizationPolicy, Condition, JwtRule, Labels, Service};
use chainproof_source::Location;

use crate::lint::rule::Rule;
use crate::lint::traffic::{Caller, Carried, Route, Server, Traffic, conditions};

pub(super) struct TokenStripped;

impl Rule for TokenStripped {
    fn check_traffic(&self, traffic: &Traffic) -> Vec<Finding> {
        let mesh = traffic.mesh;
        if mesh.store.authentication.values().next().is_none() || mesh.store.authorization.values().next().is_none() {
            return Vec::new();
        }
        let mut findings = Vec::new();
        let mut at_gateways = HashMap::new();
        for service in &mesh.store.services {
            let waypoint = traffic.waypoint_of(service);
            let through = waypoint.as_deref().filter(|_| mesh.waypoints.in_front_of(service).is_some());
            for route in traffic.routes_to(service) {
                let (Some(gateway), Carried::Http(_)) = (&route.gateway, route.carried) else { continue };
                let checked =
                    at_gateways.entry(&gateway.id).or_insert_with(|| removed_after_checking(mesh, gateway, None));
                let passage = Passage { gateway, route, waypoint: through, service };
                findings.extend(passage.check(traffic, checked));
            }
            findings.extend(waypoint.iter().flat_map(|waypoint| from_waypoint(traffic, waypoint, service)));
        }
        super::first_at_each_line(findings)
    }
}

/// The way from a gateway to a service.
struct Passage<'a> {
    gateway: &'a Pod,
    route: &'a Route<'a>,
    waypoint: Option<&'a Pod>,
    service: &'a Service,
}

impl Passage<'_> {
    /// `checked` is what the gateway removes on every route.
    fn check(&self, traffic: &Traffic, checked: &[Removal]) -> Vec<Finding> {
        let Self { gateway, route, waypoint, service } = *self;
        let mesh = traffic.mesh;
        let servers = traffic.servers_of(route, service);
        let ports = service.stream_ports().filter(|port| route.leads_to_port(port));
        let at_waypoint = ports.filter_map(|port| Next::waypoint(mesh, gateway, waypoint?, service, port.number));
        let at_sidecars = servers.iter().filter_map(|server| Next::sidecar(mesh, waypoint.unwrap_or(gateway), server));
        let next: Vec<_> = at_waypoint.chain(at_sidecars).collect();
        if next.is_empty() {
            return Vec::new();
        }
        let by_route = self.removed_by_route();
        let removals = checked.iter().chain(&by_route).filter(|removal| !self.sets(&removal.header));
        removals.filter_map(|removal| next.iter().find_map(|next| next.misses(removal))).collect()
    }

    fn removed_by_route(&self) -> Vec<Removal<'_>> {
        let removal = |header: &String| Removal {
            header: header.to_ascii_lowercase(),
            issuer: None,
            at: self.route.locate(),
            what: format!("{} removes the header {header} at the gateway {}", self.route.meta, self.gateway.id),
            help: "keep that header",
        };
        self.route.header_changes().flat_map(|changes| &changes.remove).map(removal).collect()
    }

    /// Whether the route puts another token in the header.
    fn sets(&self, header: &str) -> bool {
        let mut names = self.route.header_changes().flat_map(|changes| changes.set.keys().chain(changes.add.keys()));
        names.any(|name| name.eq_ignore_ascii_case(header))
    }
}

fn from_waypoint(traffic: &Traffic, waypoint: &Pod, service: &Service) -> Vec<Finding> {
    let removals = removed_after_checking(traffic.mesh, waypoint, Some(service));
    let ports = service.stream_ports().filter(|port| port.protocol.may_be_http() && !removals.is_empty());
    let servers: Vec<_> = ports.flat_map(|port| traffic.servers(service, port, &Labels::new())).collect();
    let next: Vec<_> = servers.iter().filter_map(|server| Next::sidecar(traffic.mesh, waypoint, server)).collect();
    removals.iter().filter_map(|removal| next.iter().find_map(|next| next.misses(removal))).collect()
}

/// A header that a proxy takes off a request.
struct Removal<'a> {
    header: String,
    /// It is taken off only if it has a token of this issuer.
    issuer: Option<&'a str>,
    at: Location,
    what: String,
    help: &'static str,
}

/// `service` is that of a waypoint's chain.
fn removed_after_checking<'a>(mesh: &'a Mesh, pod: &Pod, service: Option<&Service>) -> Vec<Removal<'a>> {
    let (Dataplane::Gateway(proxy) | Dataplane::Waypoint(proxy)) = &pod.dataplane else { return Vec::new() };
    let policies = attachment::policies(mesh, proxy, &mesh.store.authentication, service);
    let mut removals = Vec::new();
    for policy in &policies {
        for (index, rule) in policy.spec.jwt_rules.iter().enumerate().filter(|(_, rule)| !rule.forward_original_token) {
            removals.extend(headers(rule).into_iter().map(|header| Removal {
                header,
                issuer: Some(&rule.issuer),
                at: policy.meta.locate(&format!("/spec/jwtRules/{index}")),
                what: format!("{} has the {} {} remove the token that it checks", policy.meta, proxy.role, pod.id),
                help: "set `forwardOriginalToken: true` in this rule",
            }));
        }
    }
    removals
}

/// Those in which a rule looks for a token. A cookie is not among them, since Envoy never removes one.
fn headers(rule: &JwtRule) -> Vec<String> {
    if rule.from_headers.is_empty() && rule.from_params.is_empty() && rule.from_cookies.is_empty() {
        return vec!["authorization".to_owned()];
    }
    rule.from_headers.iter().map(|header| header.name.to_ascii_lowercase()).collect()
}

/// A proxy that the request comes to without the header.
struct Next<'a> {
    pod: &'a Pod,
    caller: Caller<'a, 'a>,
    jwt_rules: Vec<&'a JwtRule>,
    policies: Vec<&'a AuthorizationPolicy>,
}

impl<'a> Next<'a> {
    fn sidecar(mesh: &'a Mesh, sender: &'a Pod, server: &'a Server) -> Option<Self> {
        Self::new(&server.pod, server.pod.sidecar_on(server.port)?, None, Caller::of(mesh, sender, server))
    }

    fn waypoint(mesh: &'a Mesh, sender: &'a Pod, pod: &'a Pod, service: &Service, port: u16) -> Option<Self> {
        let Dataplane::Waypoint(proxy) = &pod.dataplane else { return None };
        let caller = Caller { mesh, pod: sender, destination: SocketAddr::new(pod.address, port) };
        Self::new(pod, proxy, Some(service), caller)
    }

    /// `None` if it has no policy.
    fn new(pod: &'a Pod, proxy: &Proxy, service: Option<&Service>, caller: Caller<'a, 'a>) -> Option<Self> {
        let mesh = caller.mesh;
        let mut policies = attachment::policies(mesh, proxy, &mesh.store.authorization, service);
        policies.retain(|policy| !policy.is_dry_run());
        let checking = attachment::policies(mesh, proxy, &mesh.store.authentication, service);
        let jwt_rules = checking.into_iter().flat_map(|policy| &policy.spec.jwt_rules).collect();
        (!policies.is_empty()).then_some(Self { pod, caller, jwt_rules, policies })
    }

    /// Whether a condition is about the token that is removed.
    fn asks_for(&self, removal: &Removal, condition: &Condition) -> bool {
        let reads_it = |rule: &&JwtRule| {
            let is_of_issuer = |issuer: &str| issuer == rule.issuer || issuer.is_empty() || rule.issuer.is_empty();
            removal.issuer.is_none_or(is_of_issuer) && headers(rule).contains(&removal.header)
        };
        match &condition.attribute {
            Attribute::RequestPrincipal | Attribute::Claim(_) => self.jwt_rules.iter().any(reads_it),
            Attribute::Header(name) => name.eq_ignore_ascii_case(&removal.header),
            _ => false,
        }
    }

    fn misses(&self, removal: &Removal) -> Option<Finding> {
        let (policy, effect) = self.policies.iter().find_map(|policy| Some((policy, self.effect(policy, removal)?)))?;
        let message =
            format!("{}, but {} asks for the token at {}, so {effect}", removal.what, policy.meta, self.pod.id);
        Some(Code::TokenStripped.at(removal.at.clone(), message).help(removal.help))
    }

    /// What the policy does for want of the token, if that is not what it would do with it.
    fn effect(&self, policy: &AuthorizationPolicy, removal: &Removal) -> Option<&'static str> {
        policy.spec.rules.iter().find_map(|rule| {
            let condition = conditions(rule).find(|condition| self.asks_for(removal, condition))?;
            let is_required = !condition.values.is_empty();
            let is_let_in = || self.policies.iter().any(|policy| self.lets_in_without_token(policy));
            match policy.spec.action {
                _ if self.caller.meets(policy, rule) == Some(false) => None,
                Action::Allow if is_required && !is_let_in() => Some("those requests get 403"),
                Action::Deny if is_required => Some("it denies none of those requests"),
                Action::Deny => Some("those requests get 403"),
                _ => None,
            }
        })
    }

    /// Whether it may allow all that the sender sends, which then needs no token.
    fn lets_in_without_token(&self, policy: &AuthorizationPolicy) -> bool {
        let is_unconditional = |conditions: &[Condition]| {
            conditions.iter().all(|it| !it.attribute.needs_http() && self.caller.meets_one(policy, it) != Some(false))
        };
        let has_one = |choices: &[Vec<Condition>]| choices.is_empty() || choices.iter().any(|it| is_unconditional(it));
        let mut rules = policy.spec.rules.iter();
        policy.spec.action == Action::Allow
            && rules.any(|it| {
                has_one(&it.sources) && has_one(&it.operations) && it.when.as_deref().is_some_and(is_unconditional)
            })
    }
}

#[cfg(test)]
mod tests {
    use chainproof_network::testing::deployment;
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{BANK, check_among_pods, from_outside, with_waypoint};

    const EDGE: &str = "selector: {matchLabels: {istio: ingressgateway}}";
    const ANY_TOKEN: &str = "{from: [{source: {requestPrincipals: ['*']}}]}";

    fn checks(id: &str, attachment: &str, fields: &str) -> String {
        let rule = format!("{{issuer: a, jwksUri: 'https://a.example.com', {fields}}}");
        resource("RequestAuthentication", id, &format!("jwtRules: [{rule}], {attachment}"))
    }

    fn demands(id: &str, attachment: &str) -> String {
        checks(id, attachment, "")
            + &resource("AuthorizationPolicy", id, &format!("rules: [{ANY_TOKEN}], {attachment}"))
    }

    #[test]
    fn a_gateway_must_forward_what_a_sidecar_asks_for() {
        let policy = |spec: &str| checks("p", "", "") + &resource("AuthorizationPolicy", "p", spec);
        let or_gateway = format!("rules: [{ANY_TOKEN}, {{from: [{{source: {{namespaces: [istio-system]}}}}]}}]");
        let or_health = format!("rules: [{ANY_TOKEN}, {{to: [{{operation: {{paths: [/health]}}}}]}}]");
        let deny = format!("action: DENY, rules: [{ANY_TOKEN}]");
        for (fields, behind, expected) in [
            ("", demands("p", ""), Warning("asks for the token at shop/cart, so those requests get 403")),
            ("forwardOriginalToken: true", demands("p", ""), Nothing),
            ("fromHeaders: [{name: x-token}]", demands("p", ""), Nothing),
            ("fromCookies: [token]", demands("p", ""), Nothing),
            ("", demands("p", "").replace("issuer: a", "issuer: b"), Nothing),
            ("", checks("p", "", ""), Nothing),
            ("", policy(&or_gateway), Nothing),
            ("", policy(&or_health), Warning("forwardOriginalToken")),
            ("", policy(&deny), Warning("it denies none of those requests")),
            ("", policy(&deny.replace("requestP", "notRequestP")), Warning("those requests get 403")),
        ] {
            let edge = deployment("istio-system/edge", "labels: {istio: ingressgateway}") + &from_outside("cart.shop");
            check_among_pods(
                Code::TokenStripped,
                &(edge + &checks("istio-system/e", EDGE, fields) + &behind),
                expected,
            );
        }
    }

    #[test]
    fn a_route_or_a_waypoint_can_strip_it_too() {
        let at_edge = checks("istio-system/e", EDGE, "") + &from_outside("bank.pay") + &demands("pay/p", BANK);
        let removing =
            from_outside("cart.shop").replace("{route:", "{headers: {request: {remove: [Authorization]}}, route:");
        let at_waypoint = |fields| with_waypoint("shop", "") + &checks("w", BANK, fields) + &demands("p", "");
        for (yaml, expected) in [
            (removing + &demands("p", ""), Warning("removes the header Authorization")),
            (
                with_waypoint("pay", "istio.io/ingress-use-waypoint: 'true'") + &at_edge,
                Warning("the token at pay/gate"),
            ),
            (with_waypoint("pay", "") + &at_edge, Nothing),
            (at_waypoint(""), Warning("has the waypoint shop/gate remove the token")),
            (at_waypoint("forwardOriginalToken: true"), Nothing),
        ] {
            check_among_pods(Code::TokenStripped, &yaml, expected);
        }
    }
}
