//! What the table tests of the rules share.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use chainproof_mesh::inventory::Hints;
use chainproof_network::testing::{NAMESPACES, deployment, waypoint, workload};
use chainproof_planner::config::Connection;
use chainproof_planner::testing::{mesh, resource};
use chainproof_resources::finding::{Code, Finding, Severity};

/// What a rule should say of an input. The text is a part of `<message>. <help> [<istioctl's code>]`.
#[derive(Clone, Copy)]
pub enum Expected {
    Nothing,
    Warning(&'static str),
    Note(&'static str),
    OnlyIfPedantic(&'static str),
    /// A warning, and beside it one more finding in a pedantic lint.
    WarningAndMore(&'static str, &'static str),
    /// Two findings that say the same, in a pedantic lint alone.
    TwiceIfPedantic(&'static str),
}

#[track_caller]
pub fn check(code: Code, yaml: &str, expected: Expected) {
    check_in("istio-1.30", code, yaml, expected);
}

#[track_caller]
pub fn check_in(dialect: &str, code: Code, yaml: &str, expected: Expected) {
    let mesh = mesh(dialect, yaml);
    assert!(mesh.findings.iter().all(|finding| finding.code != Code::InvalidResource), "{:?}", mesh.findings);
    let words = |findings: Vec<Finding>| -> Vec<String> {
        let own = findings.into_iter().filter(|finding| finding.code == code);
        let in_words = |Finding { message, help, istioctl, .. }| {
            let also = istioctl.map(|known| format!(" [{known}]")).unwrap_or_default();
            format!("{message}. {}{also}", help.unwrap_or_default())
        };
        own.map(in_words).collect()
    };
    let findings = super::judge(&mesh, &Hints::default(), &Connection::default()).unwrap().0.findings;
    let is_note = findings.iter().any(|finding| finding.code == code && finding.severity == Severity::Note);
    let usual = words(findings);
    let pedantic = words(super::cautions(&mesh));
    let says = |found: &[String], text: &str| matches!(found, [only] if only.contains(text));
    let is_met = match expected {
        Expected::Nothing => usual.is_empty() && pedantic.is_empty(),
        Expected::Warning(text) => says(&usual, text) && pedantic.is_empty() && !is_note,
        Expected::Note(text) => says(&usual, text) && pedantic.is_empty() && is_note,
        Expected::OnlyIfPedantic(text) => usual.is_empty() && says(&pedantic, text),
        Expected::WarningAndMore(text, more) => says(&usual, text) && says(&pedantic, more) && !is_note,
        Expected::TwiceIfPedantic(text) => {
            usual.is_empty() && pedantic.len() == 2 && pedantic.iter().all(|found| found.contains(text))
        }
    };
    assert!(is_met, "{yaml}\ngives {usual:#?}\nand if pedantic {pedantic:#?}");
}

/// The same beside pods with a sidecar in `shop`, ambient ones in `pay`, and ones with neither in `old`.
#[track_caller]
pub fn check_among_pods(code: Code, yaml: &str, expected: Expected) {
    let workloads = ["shop/web", "shop/cart", "pay/till", "pay/ledger", "old/files"].map(workload);
    check(code, &format!("{NAMESPACES}{}{yaml}", workloads.concat()), expected);
}

/// The Service shop/cart, whose port 80 leads to 8080.
pub fn cart() -> String {
    resource("Service", "cart", "selector: {app: cart}, ports: [{name: http, port: 80, targetPort: 8080}]")
}

/// An Ingress in `shop` whose one path leads to a Service there.
pub fn ingress_to(service: &str, port: u16) -> String {
    let path =
        format!("{{path: /, pathType: Prefix, backend: {{service: {{name: {service}, port: {{number: {port}}}}}}}}}");
    let metadata = format!("{{name: {service}, namespace: shop}}");
    let spec = format!("{{rules: [{{host: {service}.test, http: {{paths: [{path}]}}}}]}}");
    format!("---\n{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {metadata}, spec: {spec}}}\n")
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

/// A DestinationRule with one `tls` for all ports.
pub fn tls_rule(id: &str, host: &str, mode: &str) -> String {
    resource("DestinationRule", id, &format!("host: '{host}', trafficPolicy: {{tls: {{mode: {mode}}}}}"))
}

/// The ServiceEntry for pay.example.com.
pub fn entry(ports: &str) -> String {
    resource("ServiceEntry", "pay", &format!("hosts: [pay.example.com], resolution: DNS, ports: [{ports}]"))
}

/// A route of the sidecars.
pub fn mesh_route(host: &str, destination: &str) -> String {
    routes(&format!("hosts: [{host}]"), destination)
}

/// A route of the usual ingress gateway to port 80 of `name.namespace`.
pub fn from_outside(service: &str) -> String {
    let destination = format!("host: {service}.svc.cluster.local, port: {{number: 80}}");
    gateway("istio-system/public", &http_server("'*'"))
        + &routes("hosts: [a.example.com], gateways: [istio-system/public]", &destination)
}

/// Attaches a policy to the Service of [`with_waypoint`].
pub const BANK: &str = "targetRefs: [{group: '', kind: Service, name: bank}]";

/// The workload `bank`, whose Service has these labels too, and uses the waypoint `gate`.
pub fn with_waypoint(namespace: &str, labels: &str) -> String {
    let metadata = format!("{{name: bank, namespace: {namespace}, labels: {{istio.io/use-waypoint: gate, {labels}}}}}");
    let spec = "{selector: {app: bank}, ports: [{name: http, port: 80}]}";
    format!("---\n{{apiVersion: v1, kind: Service, metadata: {metadata}, spec: {spec}}}\n")
        + &deployment(&format!("{namespace}/bank"), "")
        + &waypoint(&format!("{namespace}/gate"), "service")
}

/// A Sidecar that imports its own namespace. With no labels it has no selector.
pub fn sidecar(id: &str, labels: &str) -> String {
    let selector =
        if labels.is_empty() { String::new() } else { format!(", workloadSelector: {{labels: {{{labels}}}}}") };
    resource("Sidecar", id, &format!("egress: [{{hosts: [./*]}}]{selector}"))
}
