//! A DestinationRule starts TLS towards a port that speaks plain text, so the handshake fails (CL9, EP2).

use chainproof_mesh::attachment;
use chainproof_planner::port_mtls;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Labels, MtlsMode};

use crate::lint::rule::Rule;
use crate::lint::traffic::{Server, StatedTls, TlsCall, Traffic};

pub(super) struct TlsToPlainPort;

impl Rule for TlsToPlainPort {
    fn check_traffic(&self, traffic: &Traffic) -> Vec<Finding> {
        let originated = traffic.stated_tls().iter().filter(|stated| stated.tls.is_originated());
        let meant = originated.filter(|stated| is_meant(traffic, stated));
        super::first_at_each_line(meant.filter_map(|stated| check(traffic, stated)).collect())
    }
}

/// A rule for all ports is often written for just those that the routes lead to.
fn is_meant(traffic: &Traffic, stated: &StatedTls) -> bool {
    if traffic.routes_to(stated.call.service).is_empty() {
        stated.is_in_use(traffic)
    } else {
        stated.call.is_routed(traffic)
    }
}

fn check(traffic: &Traffic, StatedTls { call, meta, at, .. }: &StatedTls) -> Option<Finding> {
    let servers = call.servers(traffic);
    // What such a sidecar refuses is `mtls-mismatch`.
    let is_strict = |Server { pod, port }: &Server| {
        pod.sidecar_on(*port).is_some()
            && port_mtls(traffic.mesh, &pod.namespace, &pod.labels, *port) == MtlsMode::Strict
    };
    if servers.iter().any(is_strict) {
        return None;
    }
    let cause = match servers.iter().find(|server| reads_http(traffic, *call, server)) {
        Some(server) => format!("the sidecar of {} reads port {} as plain HTTP", server.pod.id, server.port),
        None => format!("that leads to port {}, which speaks plain text", plain_target(traffic, *call)?),
    };
    let help = if call.service.is_kubernetes() {
        "start TLS only on a port that takes it, under `portLevelSettings`, and declare that port as HTTPS"
    } else {
        "give the ServiceEntry's port the `targetPort` that takes TLS, such as 443, or route to that port"
    };
    let message = format!("{meta} starts TLS towards {call}, but {cause}, so the handshake fails");
    Some(Code::TlsToPlainPort.at(at.clone(), message).help(help))
}

/// A port that is declared as HTTP has no chain for the user's own TLS, unless a Sidecar says otherwise (TL4).
fn reads_http(traffic: &Traffic, call: TlsCall, Server { pod, port }: &Server) -> bool {
    let Some(proxy) = pod.sidecar_on(*port).filter(|_| !pod.is_assumed()) else { return false };
    let mut on_port = traffic.network().served_ports(pod).filter(|served| served.target == *port);
    call.port.protocol.is_http()
        && on_port.all(|served| served.declared.protocol.is_http())
        && attachment::sidecar(traffic.mesh, proxy).is_none_or(|sidecar| sidecar.ingress.is_empty())
}

/// Port 80, or a Service's 8080 that is declared as HTTP. A ServiceEntry declares HTTP for what the client sends.
fn plain_target(traffic: &Traffic, TlsCall { service, port, subset }: TlsCall) -> Option<u16> {
    let backends = traffic.mesh.backends(service, port, subset.map_or(&Labels::new(), |subset| &subset.labels));
    let unnamed = (backends.is_empty() && port.target_name.is_none()).then_some(port.target);
    let is_usually_plain =
        |target: &u16| *target == 80 || (*target == 8080 && service.is_kubernetes() && port.protocol.is_http());
    let is_declared_tls = service
        .stream_ports()
        .any(|other| other.protocol.is_tls() && other.target == port.target && other.target_name == port.target_name);
    backends.iter().map(|backend| backend.port).chain(unnamed).find(is_usually_plain).filter(|_| !is_declared_tls)
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{check_among_pods, entry, mesh_route, tls_rule};

    #[test]
    fn tls_must_end_at_a_port_that_takes_it() {
        let outside = tls_rule("r", "pay.example.com", "SIMPLE");
        let http = "{name: http, number: 80, protocol: HTTP}";
        let both = format!("{http}, {{name: tls, number: 443, protocol: HTTP}}");
        let to_443 = mesh_route("pay.example.com", "host: pay.example.com, port: {number: 443}");
        let own_ports = format!(
            "hosts: [pay.example.com], resolution: DNS, ports: [{http}], \
             endpoints: [{{address: a.example.com, ports: {{http: 443}}}}]"
        );
        let strict = resource("PeerAuthentication", "all", "mtls: {mode: STRICT}");
        for (yaml, expected) in [
            (entry(http) + &outside, Warning("pay.example.com:80, but that leads to port 80")),
            (entry(&http.replace('}', ", targetPort: 443}")) + &outside, Nothing),
            (entry(&http.replace("80", "8080")) + &outside, Nothing),
            (entry(&both) + &outside, Warning("leads to port 80")),
            (entry(&both) + &outside + &to_443, Nothing),
            (resource("ServiceEntry", "pay", &own_ports) + &outside, Nothing),
            (tls_rule("r", "cart", "SIMPLE"), Warning("the sidecar of shop/cart reads port 8080 as plain HTTP")),
            (tls_rule("r", "cart", "SIMPLE") + &strict, Nothing),
            (tls_rule("old/r", "files", "SIMPLE"), Warning("leads to port 8080")),
        ] {
            check_among_pods(Code::TlsToPlainPort, &yaml, expected);
        }
    }
}
