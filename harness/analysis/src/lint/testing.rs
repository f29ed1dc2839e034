//! What the table tests of the rules share.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use chainproof_mesh::inventory::Hints;
use chainproof_planner::config::Connection;
use chainproof_planner::testing::{mesh, resource};
use chainproof_resources::finding::{Code, Finding};

/// What a rule should say of an input. The text is a part of the message or the help.
#[derive(Clone, Copy)]
pub enum Expected {
    Nothing,
    Warning(&'static str),
    OnlyIfPedantic(&'static str),
}

#[track_caller]
pub fn check(code: Code, yaml: &str, expected: Expected) {
    let mesh = mesh("istio-1.30", yaml);
    assert!(mesh.findings.iter().all(|finding| finding.code != Code::InvalidResource), "{:?}", mesh.findings);
    let words = |findings: Vec<Finding>| -> Vec<String> {
        let own = findings.into_iter().filter(|finding| finding.code == code);
        own.map(|finding| format!("{}. {}", finding.message, finding.help.unwrap_or_default())).collect()
    };
    let usual = words(super::judge(&mesh, &Hints::default(), &Connection::default()).unwrap().0.findings);
    let pedantic = words(super::cautions(&mesh));
    let says = |found: &[String], text: &str| matches!(found, [only] if only.contains(text));
    let is_met = match expected {
        Expected::Nothing => usual.is_empty() && pedantic.is_empty(),
        Expected::Warning(text) => says(&usual, text) && pedantic.is_empty(),
        Expected::OnlyIfPedantic(text) => usual.is_empty() && says(&pedantic, text),
    };
    assert!(is_met, "{yaml}\ngives {usual:#?}\nand if pedantic {pedantic:#?}");
}

/// The Service shop/cart, whose port 80 leads to 8080.
pub fn cart() -> String {
    resource("Service", "cart", "selector: {app: cart}, ports: [{name: http, port: 80, targetPort: 8080}]")
}

/// An Istio Gateway on the usual ingress gateway.
pub fn gateway(id: &str, servers: &str) -> String {
    resource("Gateway", id, &format!("selector: {{istio: ingressgateway}}, servers: [{servers}]"))
}

pub fn http_server(hosts: &str) -> String {
    format!("{{port: {{number: 8080, name: http, protocol: HTTP}}, hosts: [{hosts}]}}")
}

/// The VirtualService shop/store, with one destination.
pub fn routes(fields: &str, destination: &str) -> String {
    resource("VirtualService", "store", &format!("{fields}, http: [{{route: [{{destination: {{{destination}}}}}]}}]"))
}

/// The Gateway API's Gateway shop/edge.
pub fn edge(listeners: &str) -> String {
    resource("Gateway", "edge", &format!("gatewayClassName: istio, listeners: [{listeners}]"))
}
