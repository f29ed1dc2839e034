//! A route matches a token's claim on a gateway that checks no token, so no request has that claim (R5).

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Mesh, Role, attachment};
use chainproof_resources::VirtualService;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::names::JWT_AUTHN;
use itertools::Itertools;

use super::first_at_each_line;
use crate::lint::pods::with_role;
use crate::lint::references::Certainty;
use crate::lint::rule::Rule;
use crate::lint::written;

pub(super) struct ClaimsUnverified;

impl Rule for ClaimsUnverified {
    fn check_inventory(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        unverified(mesh, inventory, Certainty::Shown)
    }

    fn check_pedantically(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        unverified(mesh, inventory, Certainty::MayBeElsewhere)
    }
}

/// An input with one RequestAuthentication is taken to have them all.
fn unverified(mesh: &Mesh, inventory: &Inventory, certainty: Certainty) -> Vec<Finding> {
    let store = &mesh.store;
    if Certainty::shown_if(inventory.is_complete || store.authentication.values().next().is_some()) != certainty {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for member in with_role(inventory, Role::Gateway) {
        let proxy = &member.proxy;
        let checks_tokens = !attachment::policies(mesh, proxy, &store.authentication, None).is_empty()
            || attachment::attached(mesh, proxy).patches.iter().any(|patch| patch.value_name() == JWT_AUTHN);
        if checks_tokens {
            continue;
        }
        let servers = store.gateways_for(&proxy.namespace, &proxy.labels).into_iter().flat_map(|it| &it.servers);
        for routes in servers.map(|server| &server.gateway).unique().flat_map(|it| store.routes_by_gateway.get(it)) {
            let Some((meta, claim)) = written::source_of(routes).zip(first_claim(routes)) else { continue };
            let message = format!(
                "{meta} matches {claim}, but the gateway {} checks no token, so no request has that claim (R5)",
                member.id()
            );
            let finding = Code::ClaimsUnverified.at(meta.locate("/spec/http"), message);
            let finding = finding.help("attach a RequestAuthentication to the gateway, or pass its file too");
            findings.push(finding.istioctl(Istioctl::JwtClaimBasedRoutingWithoutRequestAuthN));
        }
    }
    first_at_each_line(findings)
}

fn first_claim(routes: &VirtualService) -> Option<&String> {
    let matches = routes.http.iter().flat_map(|rule| &rule.r#match);
    let mut names = matches.flat_map(|entry| entry.headers.keys().chain(entry.without_headers.keys()));
    names.find(|name| name.starts_with("@request.auth.claims"))
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{check, from_outside};

    #[test]
    fn a_route_by_claim_needs_a_gateway_that_checks_tokens() {
        let by_claim = "{match: [{headers: {'@request.auth.claims.group': {exact: staff}}}], route:";
        let tokens = |id| resource("RequestAuthentication", id, "jwtRules: [{issuer: a, jwksUri: 'https://a.com'}]");
        for (others, expected) in [
            (tokens("istio-system/tokens"), Nothing),
            (tokens("shop/tokens"), Warning("checks no token")),
            (String::new(), OnlyIfPedantic("[IST0149]")),
        ] {
            check(
                Code::ClaimsUnverified,
                &(from_outside("cart.shop").replace("{route:", by_claim) + &others),
                expected,
            );
        }
    }
}
