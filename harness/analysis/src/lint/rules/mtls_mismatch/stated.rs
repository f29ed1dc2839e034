//! A DestinationRule has clients send what the server does not take.

use chainproof_network::{Dataplane, Pod};
use chainproof_planner::{gateway_servers, mtls_policy};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ClientTlsMode, MtlsMode, TlsMode};

use super::{effect, is_shown, strict_policy};
use crate::lint::traffic::{Server, StatedTls, TlsCall, Traffic};

pub(super) fn check(traffic: &Traffic) -> Vec<Finding> {
    let mut findings = Vec::new();
    for stated in traffic.stated_tls().iter().filter(|stated| stated.is_in_use(traffic)) {
        let servers = stated.call.servers(traffic);
        findings.extend(servers.iter().filter_map(|server| check_server(traffic, stated, server)));
    }
    findings
}

fn check_server(traffic: &Traffic, stated: &StatedTls, server: &Server) -> Option<Finding> {
    let StatedTls { call, meta, .. } = stated;
    let conflict = match stated.tls.mode {
        ClientTlsMode::IstioMutual => refuses_mtls(traffic, stated, server)?,
        ClientTlsMode::Disable | ClientTlsMode::Simple => demands_mtls(traffic, *call, server)?,
        // Its certificate may be the mesh's.
        ClientTlsMode::Mutual => return None,
    };
    let sent = match stated.tls.mode {
        ClientTlsMode::Disable => "plain text",
        ClientTlsMode::Simple => "TLS with no certificate",
        _ => "the mesh's mTLS",
    };
    let message = format!("{meta} sends {sent} to {call}, but {}, so {}", conflict.cause, effect(*call));
    let finding = Code::MtlsMismatch.at(stated.at.clone(), message).help(conflict.help);
    Some(if is_shown(traffic.mesh, &server.pod, server.port) { finding } else { doubted(finding) })
}

struct Conflict {
    cause: String,
    help: &'static str,
}

const LEAVE_IT_OUT: &str = "remove this `tls`: without it, a client uses mTLS for just the pods that take it";

fn demands_mtls(traffic: &Traffic, call: TlsCall, server: &Server) -> Option<Conflict> {
    let Server { pod, port } = server;
    let cause = match gateway_modes(traffic, call, server) {
        Some(modes) if modes.iter().all(|mode| *mode == Some(TlsMode::IstioMutual)) => {
            format!("the gateway {} takes only ISTIO_MUTUAL on port {port}", pod.id)
        }
        _ => format!("{} makes port {port} of {} STRICT", strict_policy(traffic.mesh, server)?.meta, pod.id),
    };
    Some(Conflict { cause, help: "write `mode: ISTIO_MUTUAL`, or have the server take both with PERMISSIVE" })
}

fn refuses_mtls(traffic: &Traffic, stated: &StatedTls, server: &Server) -> Option<Conflict> {
    let mesh = traffic.mesh;
    let Server { pod, port } = server;
    // A rule for many hosts also covers what no sidecar calls, such as the control plane and webhooks.
    let is_meant = !stated.rule.host.starts_with('*') || stated.call.is_routed(traffic);
    let cause = match &pod.dataplane {
        Dataplane::Sidecar { .. } if pod.sidecar_on(*port).is_some() => {
            let (mode, policy) = mtls_policy(mesh, &pod.namespace, &pod.labels, *port)?;
            (mode == MtlsMode::Disable)
                .then(|| format!("{} sets DISABLE for port {port} of {}", policy.meta, pod.id))?
        }
        Dataplane::Sidecar { inbound, .. } if is_meant && inbound.interception_mode() != "NONE" => {
            format!("the sidecar of {} does not capture port {port}", pod.id)
        }
        Dataplane::None if (is_meant || pod.namespace != mesh.root_namespace) && !is_proxyless_grpc(pod) => {
            format!("{} has no sidecar", pod.id)
        }
        Dataplane::Gateway(_) if gateway_modes(traffic, stated.call, server)?.iter().all(Option::is_none) => {
            format!("the gateway {} takes only plain text on port {port}", pod.id)
        }
        _ => return None,
    };
    let help = if mesh.config.has_auto_mtls() { LEAVE_IT_OUT } else { "give that host a rule with `mode: DISABLE`" };
    Some(Conflict { cause, help })
}

/// Its gRPC library speaks the mesh's mTLS.
fn is_proxyless_grpc(pod: &Pod) -> bool {
    pod.annotations.get("inject.istio.io/templates").is_some_and(|templates| templates.starts_with("grpc-"))
}

/// The TLS of each of a gateway's servers on the port. `None` unless it has some, and a route leads there.
fn gateway_modes(traffic: &Traffic, call: TlsCall, server: &Server) -> Option<Vec<Option<TlsMode>>> {
    let Dataplane::Gateway(proxy) = &server.pod.dataplane else { return None };
    let on_port = gateway_servers(traffic.mesh, proxy).into_iter().filter(|served| served.port == server.port);
    let modes: Vec<_> = on_port.map(|served| served.server.tls_mode()).collect();
    (!modes.is_empty() && call.is_routed(traffic)).then_some(modes)
}

fn doubted(finding: Finding) -> Finding {
    let help = "pass the pod's workload and its Namespace too, which show whether it has a sidecar";
    finding.noted().help(help)
}
