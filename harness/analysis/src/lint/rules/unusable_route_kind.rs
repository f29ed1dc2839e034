//! A listener allows a kind of route that its protocol cannot take, so no such route attaches (G4).

use chainproof_mesh::Mesh;
use chainproof_resources::Kind;
use chainproof_resources::finding::{Code, Finding};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use crate::lint::rule::Rule;

const GROUP: &str = "gateway.networking.k8s.io";

pub(super) struct UnusableRouteKind;

impl Rule for UnusableRouteKind {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let gateways = mesh.store.gateways.iter().map(|it| &it.meta).filter(|meta| meta.kind == Kind::ApiGateway);
        let mut findings = Vec::new();
        for meta in gateways.chain(mesh.resources_of(Kind::ListenerSet)) {
            for (index, listener) in items(&meta.manifest.spec()["listeners"]).iter().enumerate() {
                let Some(usable) = usable_kinds(listener) else { continue };
                for (place, allowed) in items(&listener["allowedRoutes"]["kinds"]).iter().enumerate() {
                    let kind = text(&allowed["kind"]);
                    if allowed["group"].as_str().is_none_or(|group| group == GROUP) && usable.contains(&kind) {
                        continue;
                    }
                    let message = format!(
                        "the listener {} of {meta} allows the kind {kind}, which it cannot take, so no such route gets traffic",
                        text(&listener["name"])
                    );
                    let at = meta.locate(&format!("/spec/listeners/{index}/allowedRoutes/kinds/{place}"));
                    let help = format!("write {}, of the group {GROUP}", usable.join(" or "));
                    findings.push(Code::UnusableRouteKind.at(at, message).help(help));
                }
            }
        }
        findings
    }
}

/// `None` for a protocol that takes no routes, as a waypoint's does not.
fn usable_kinds(listener: &Value) -> Option<&'static [&'static str]> {
    match text(&listener["protocol"]) {
        "HTTP" | "HTTPS" => Some(&["HTTPRoute", "GRPCRoute"]),
        "TLS" if listener["tls"]["mode"] == "Passthrough" => Some(&["TLSRoute"]),
        "TLS" => Some(&["TLSRoute", "TCPRoute"]),
        "TCP" => Some(&["TCPRoute"]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{check, edge};

    #[test]
    fn a_kind_must_suit_the_protocol() {
        for (protocol, kind, expected) in [
            ("HTTP", "kind: GRPCRoute", Nothing),
            ("HTTP", "kind: HttpRoute", Warning("write HTTPRoute or GRPCRoute")),
            ("HTTP", "kind: HTTPRoute, group: example.com", Warning("cannot take")),
            ("TLS, tls: {mode: Passthrough}", "kind: TLSRoute", Nothing),
            ("TLS, tls: {mode: Passthrough}", "kind: TCPRoute", Warning("write TLSRoute,")),
        ] {
            let listener =
                format!("{{name: a, port: 80, protocol: {protocol}, allowedRoutes: {{kinds: [{{{kind}}}]}}}}");
            check(Code::UnusableRouteKind, &edge(&listener), expected);
        }
    }
}
