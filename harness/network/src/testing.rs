//! Meshes for table tests, and legs in words.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use chainproof_mesh::inventory::Hints;
use chainproof_mesh::testing::{mesh, resource};

use crate::{End, Leg, Network, Preference};

/// The pods of the first have sidecars, those of the second are in ambient mode, and those of the third have neither.
pub const NAMESPACES: &str = "
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: pay, labels: {istio.io/dataplane-mode: ambient}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: old}}
";

/// A Deployment whose service account has its name. `id` is `namespace/name`, and `metadata` is its template's.
pub fn deployment(id: &str, metadata: &str) -> String {
    let (namespace, name) = id.split_once('/').unwrap();
    let labels = if metadata.contains("labels") { String::new() } else { format!("labels: {{app: {name}}}, ") };
    let pod = format!("{{serviceAccountName: {name}, containers: [{{name: app, image: app}}]}}");
    let spec =
        format!("{{selector: {{matchLabels: {{}}}}, template: {{metadata: {{{labels}{metadata}}}, spec: {pod}}}}}");
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}, namespace: {namespace}}}, spec: {spec}}}\n"
    )
}

/// The same with a Service, which has an HTTP and a TCP port.
pub fn workload(id: &str) -> String {
    let name = id.split_once('/').unwrap().1;
    let ports = "[{name: http, port: 80, targetPort: 8080}, {name: tcp, port: 9090}]";
    deployment(id, "") + &resource("Service", id, &format!("selector: {{app: {name}}}, ports: {ports}"))
}

pub fn waypoint(id: &str, serves: &str) -> String {
    let spec = "gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]";
    labelled(&resource("Gateway", id, spec), "istio.io/waypoint-for", serves)
}

/// What [`resource`] gave, with a label.
pub fn labelled(document: &str, key: &str, value: &str) -> String {
    document.replace("metadata: {\"name\"", &format!("metadata: {{labels: {{{key}: '{value}'}}, \"name\""))
}

/// A client and a server in each of the [`NAMESPACES`], and `more`.
pub fn with_network<T>(dialect: &str, more: &str, work: impl FnOnce(&Network) -> T) -> T {
    let workloads = ["shop/web", "shop/cart", "pay/till", "pay/ledger", "old/cron", "old/files"].map(workload);
    let mesh = mesh(dialect, &format!("{NAMESPACES}{}{more}", workloads.concat()));
    work(&Network::of(&mesh, &Hints::default()))
}

/// The first leg from a client to `host:port`, in words.
pub fn first_leg(more: &str, client: &str, target: &str) -> String {
    let (host, port) = target.rsplit_once(':').unwrap();
    let (port, preference) = (port.parse().unwrap(), Preference::default());
    with_network("istio-1.30", more, |network| match client {
        "outside" => words(&network.enter(host, port, None, &preference)),
        _ => words(&network.leave_pod(network.pod(client).unwrap(), host, port, &preference)),
    })
}

/// Such as `ztunnel of pay/till => waypoint pay/gate for …`, where `=>` is a tunnel and `->` is none.
pub fn words(leg: &Leg) -> String {
    let arrow = |is_tunnelled| if is_tunnelled { "=>" } else { "->" };
    let ztunnels = leg.ztunnels.iter().map(|hop| format!("{} ztunnel {} ", arrow(hop.is_tunnelled), hop.pod.id));
    let end = match &leg.end {
        End::Proxy(at) => format!("{} {} {} for {}", arrow(at.is_tunnelled), at.proxy.role, at.pod.id, at.destination),
        End::Server(server) => format!("-> {}", server.at),
        End::Refused(refusal) => format!("x {refusal}"),
    };
    let others = leg.alternatives.iter().map(|other| format!(" or {other}"));
    ztunnels.chain([end]).chain(others).collect()
}
