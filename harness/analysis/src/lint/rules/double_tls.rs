//! A DestinationRule starts TLS around a connection that is TLS already, so the server finds a handshake for a request.

use std::cell::LazyCell;

use chainproof_mesh::Mesh;
use chainproof_network::Dataplane;
use chainproof_resources::Labels;
use chainproof_resources::finding::{Code, Finding};
use itertools::Itertools;

use crate::lint::rule::{Rule, users_patches};
use crate::lint::traffic::{Carried, StatedTls, Traffic};

pub(super) struct DoubleTls;

impl Rule for DoubleTls {
    fn check_traffic(&self, traffic: &Traffic) -> Vec<Finding> {
        let callouts = LazyCell::new(|| callouts(traffic.mesh));
        let has_sidecars = LazyCell::new(|| traffic.sidecars().next().is_some());
        let mut findings = Vec::new();
        for stated in traffic.stated_tls().iter().filter(|stated| stated.tls.is_originated()) {
            if let Some(finding) = around_a_route(traffic, stated) {
                findings.push(finding);
            } else if is_called_with_tls(traffic, stated)
                && *has_sidecars
                && !callouts.contains(&stated.call.service.host)
            {
                let cause = "that port is declared as TLS, which the application starts itself";
                let help =
                    "remove this `tls`, or declare the port as HTTP or TCP and have the application send plain text";
                let finding = finding(stated, cause).help(help);
                // The rule of a Service is mostly for a gateway, whose route may be in another file.
                findings.push(if stated.call.service.is_kubernetes() { finding.noted() } else { finding });
            }
        }
        super::first_at_each_line(findings)
    }
}

fn around_a_route(traffic: &Traffic, stated: &StatedTls) -> Option<Finding> {
    let call = stated.call;
    let routes = traffic.routes_to(call.service).iter().filter(|route| call.is_taken_by(route));
    let passing = routes.filter(|route| matches!(route.carried, Carried::Tls)).find(|route| match &route.gateway {
        Some(pod) => stated.is_used_in(traffic.mesh, &pod.namespace, Some(&pod.labels)),
        None => stated.holds_for_sidecars(),
    })?;
    // An egress gateway ends the outer TLS, and passes the inner on.
    let is_to_gateway =
        call.servers(traffic).iter().any(|server| matches!(server.pod.dataplane, Dataplane::Gateway(_)));
    let cause = format!("{} passes the client's own TLS through to it", passing.meta);
    (!is_to_gateway).then(|| finding(stated, &cause).help("remove this `tls`, or have the gateway end the client's"))
}

/// Whether the port is for an application's own TLS, and no route shows that the rule is meant for plain text.
fn is_called_with_tls(traffic: &Traffic, stated: &StatedTls) -> bool {
    let call = stated.call;
    call.port.protocol.is_tls()
        && stated.holds_for_sidecars()
        && stated.rule.selector().is_none_or(|selector| selects_a_sidecar(traffic, stated, selector))
        && traffic.routes_to(call.service).is_empty()
        && stated.is_in_use(traffic)
}

fn selects_a_sidecar(traffic: &Traffic, stated: &StatedTls, selector: &Labels) -> bool {
    let mut selected = traffic.mesh.store.workloads_with(&stated.rule.namespace, selector);
    let pod = |name: &str| traffic.network().pod(&format!("{}/{name}", stated.rule.namespace)).ok();
    selected.any(|workload| pod(&workload.name).is_some_and(|pod| matches!(pod.dataplane, Dataplane::Sidecar { .. })))
}

/// The text in which a host stands if a filter calls it, which it does in plain text.
fn callouts(mesh: &Mesh) -> String {
    let patches = users_patches(mesh).map(|patch| patch.value.to_string());
    let plugins = mesh.store.user_plugins.iter().map(|plugin| plugin.meta.manifest.spec().to_string());
    let rules = mesh.store.authentication.values().flat_map(|policy| &policy.spec.jwt_rules);
    let providers = mesh.config.provider_services().map(str::to_owned);
    patches.chain(plugins).chain(rules.map(|rule| rule.jwks_uri.clone())).chain(providers).join(" ")
}

fn finding(StatedTls { call, meta, at, .. }: &StatedTls, cause: &str) -> Finding {
    let message = format!("{meta} starts TLS towards {call}, but {cause}, so the server gets TLS inside TLS and fails");
    Code::DoubleTls.at(at.clone(), message)
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{check_among_pods, entry, gateway, mesh_route, tls_rule};

    #[test]
    fn tls_is_started_only_around_plain_text() {
        let https = entry("{name: https, number: 443, protocol: HTTPS}");
        let to = "host: pay.example.com, port: {number: 443}";
        let server = "{port: {number: 8443, name: tls, protocol: TLS}, hosts: ['*'], tls: {mode: PASSTHROUGH}}";
        let rule = format!("{{match: [{{sniHosts: [a.com]}}], route: [{{destination: {{{to}}}}}]}}");
        let passed = gateway("g", server)
            + &resource("VirtualService", "v", &format!("hosts: [a.com], gateways: [g], tls: [{rule}]"));
        let keys = "jwtRules: [{issuer: a, jwksUri: 'https://pay.example.com/keys'}]";
        for (yaml, mode, expected) in [
            (https.clone(), "SIMPLE", Warning("that port is declared as TLS")),
            (https.clone(), "DISABLE", Nothing),
            (https.replace("HTTPS", "HTTP"), "SIMPLE", Nothing),
            (https.clone() + &mesh_route("pay.example.com", to), "SIMPLE", Nothing),
            (https.clone() + &resource("RequestAuthentication", "keys", keys), "SIMPLE", Nothing),
            (https + &passed, "SIMPLE", Warning("VirtualService shop/v passes the client's own TLS through")),
        ] {
            check_among_pods(Code::DoubleTls, &(yaml + &tls_rule("r", "pay.example.com", mode)), expected);
        }
    }
}
