//! No rule says which TLS a client sends, and what it picks by itself is not what the server takes.

use std::collections::HashSet;

use chainproof_mesh::Mesh;
use chainproof_network::{Dataplane, Pod};
use chainproof_planner::{namespace_mtls, port_mtls};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::CAPTURE_ANNOTATIONS;
use chainproof_resources::{MtlsMode, PeerAuthentication, Service};

use super::{effect, is_shown, strict_policy};
use crate::lint::traffic::{Server, TlsCall, Traffic};

pub(super) fn check(traffic: &Traffic) -> Vec<Finding> {
    let mut findings = from_ambient_pods(traffic);
    for service in &traffic.mesh.store.services {
        findings.extend(match why_not_automatic(traffic.mesh, service) {
            Some(cause) => in_plain_text(traffic, service, cause),
            None => past_the_sidecar(traffic, service),
        });
    }
    findings
}

fn why_not_automatic(mesh: &Mesh, service: &Service) -> Option<&'static str> {
    if !mesh.config.has_auto_mtls() {
        Some("`enableAutoMtls` is off")
    } else if namespace_mtls(mesh, &service.namespace) == MtlsMode::Disable {
        Some("mTLS is not automatic in a namespace whose mode is DISABLE")
    } else {
        let has_pods = service.endpoints.iter().any(|endpoint| endpoint.pod().is_some());
        (service.is_external && has_pods)
            .then_some("mTLS is not automatic for a ServiceEntry that is not MESH_INTERNAL")
    }
}

/// The calls to a service that some client makes, by the rule of its own namespace.
fn calls<'a>(traffic: &Traffic<'a>, service: &'a Service) -> Vec<TlsCall<'a>> {
    let rule = traffic.mesh.registry.destination_rules.find(service, &service.namespace, None);
    TlsCall::all(service, rule).filter(|call| call.is_in_use(traffic)).collect()
}

/// Whether some client has no `tls` for the call. If the input has no client, one is taken to be beside the service.
fn is_left_open(traffic: &Traffic, call: TlsCall, servers: &[Server]) -> bool {
    let rules = &traffic.mesh.registry.destination_rules;
    let routes = traffic.routes_to(call.service).iter().filter(|route| call.is_taken_by(route));
    let gateways = routes.filter_map(|route| route.gateway.as_deref());
    let clients: Vec<&Pod> = gateways.chain(traffic.sidecar_clients(servers)).collect();
    let lacks_tls = |namespace, labels| call.stated_by(rules.find(call.service, namespace, labels)).is_none();
    clients.iter().any(|pod| lacks_tls(&pod.namespace, Some(&pod.labels)))
        || (clients.is_empty() && lacks_tls(&call.service.namespace, None))
}

fn in_plain_text<'a>(traffic: &Traffic<'a>, service: &'a Service, cause: &str) -> Vec<Finding> {
    let mesh = traffic.mesh;
    let mut findings = Vec::new();
    for call in calls(traffic, service) {
        let servers = call.servers(traffic);
        let mut shown = servers.iter().filter(|server| is_shown(mesh, &server.pod, server.port));
        if let Some((server, policy)) = shown.find_map(|server| Some((server, strict_policy(mesh, server)?)))
            && is_left_open(traffic, call, &servers)
        {
            let what = format!("but clients send plain text to {call}, since {cause}, so {}", effect(call));
            let help = "give that host a DestinationRule with `tls: {mode: ISTIO_MUTUAL}` that all its clients see";
            findings.push(at_policy(policy, server, &what).help(help));
        }
    }
    findings
}

/// A client does not know which ports a sidecar leaves out. Only a route shows that such a port is the mesh's to call.
fn past_the_sidecar<'a>(traffic: &Traffic<'a>, service: &'a Service) -> Vec<Finding> {
    let mut annotations = service.endpoints.iter().filter_map(|it| it.pod()).flat_map(|pod| pod.annotations.keys());
    if !annotations.any(|key| key.starts_with(CAPTURE_ANNOTATIONS)) {
        return Vec::new();
    }
    let gets_mtls = |Server { pod, port }: &&Server| {
        matches!(&pod.dataplane, Dataplane::Sidecar { inbound, .. } if inbound.interception_mode() != "NONE")
            && pod.sidecar_on(*port).is_none()
            && port_mtls(traffic.mesh, &pod.namespace, &pod.labels, *port) != MtlsMode::Disable
    };
    let check = |call: TlsCall| {
        let route = traffic.routes_to(service).iter().find(|route| call.is_taken_by(route))?;
        let servers = call.servers(traffic);
        let Server { pod, port } = servers.iter().find(gets_mtls).filter(|_| is_left_open(traffic, call, &servers))?;
        let message = format!(
            "{} sends the mesh's mTLS to {call}, but the sidecar of {} does not capture port {port}, so {}",
            route.meta,
            pod.id,
            effect(call)
        );
        let help = "set DISABLE for that port, under `portLevelMtls` in a PeerAuthentication";
        Some(Code::MtlsMismatch.at(route.locate(), message).help(help))
    };
    calls(traffic, service).into_iter().filter_map(check).collect()
}

/// ztunnel and a waypoint do not speak a sidecar's mTLS, so a sidecar that takes no tunnel gets plain text from them.
fn from_ambient_pods(traffic: &Traffic) -> Vec<Finding> {
    let mesh = traffic.mesh;
    if !mesh.install.is_ambient || mesh.store.peer_authentication.values().next().is_none() {
        return Vec::new();
    }
    let network = traffic.network();
    let Some(client) = network.pods().find(|pod| matches!(pod.dataplane, Dataplane::Ambient)) else {
        return Vec::new();
    };
    let behind_waypoints: HashSet<_> = traffic.behind_waypoints().iter().map(|(service, _)| &service.host).collect();
    let mut findings = Vec::new();
    for pod in traffic.sidecars().filter(|pod| !pod.takes_tunnels()) {
        for served in network.served_ports(pod) {
            let server = Server { pod: pod.clone(), port: served.target };
            let Some(policy) = strict_policy(mesh, &server).filter(|_| is_shown(mesh, pod, server.port)) else {
                continue;
            };
            let sender = if behind_waypoints.contains(&served.service.host) { "its waypoint" } else { "ztunnel" };
            let what = format!(
                "but its sidecar takes no HBONE tunnel, so {sender} sends it plain text, and ambient pods such as {} \
                 cannot reach it (ZT1)",
                client.id
            );
            let help = "set `ISTIO_META_ENABLE_HBONE: \"true\"` in the mesh's `proxyMetadata`, and restart the pod";
            findings.push(at_policy(policy, &server, &what).help(help));
        }
    }
    findings
}

fn at_policy(policy: &PeerAuthentication, Server { pod, port }: &Server, what: &str) -> Finding {
    let of_port = policy.spec.port_level_mtls.contains_key(port).then(|| format!("/spec/portLevelMtls/{port}"));
    let at = policy.meta.locate(of_port.as_deref().unwrap_or("/spec/mtls/mode"));
    Code::MtlsMismatch.at(at, format!("{} makes port {port} of {} STRICT, {what}", policy.meta, pod.id))
}
