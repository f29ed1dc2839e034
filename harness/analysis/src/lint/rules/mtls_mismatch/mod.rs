//! A client and a server disagree on the mesh's mTLS, so their connections fail (CL5, EP5, ZT1).

mod automatic;
mod stated;
#[cfg(test)]
mod tests;

use chainproof_mesh::{Mesh, Topic};
use chainproof_network::{Dataplane, Pod};
use chainproof_planner::mtls_policy;
use chainproof_resources::finding::Finding;
use chainproof_resources::{MtlsMode, PeerAuthentication};

use crate::lint::rule::Rule;
use crate::lint::traffic::{Server, TlsCall, Traffic};

pub(super) struct MtlsMismatch;

impl Rule for MtlsMismatch {
    fn check_traffic(&self, traffic: &Traffic) -> Vec<Finding> {
        let mut findings = stated::check(traffic);
        findings.extend(automatic::check(traffic));
        super::first_at_each_line(findings)
    }
}

/// An ambient pod is no such server: an Envoy reaches it through a tunnel, whatever its rule says (WP8).
fn strict_policy<'m>(mesh: &'m Mesh, Server { pod, port }: &Server) -> Option<&'m PeerAuthentication> {
    pod.sidecar_on(*port)?;
    let (mode, policy) = mtls_policy(mesh, &pod.namespace, &pod.labels, *port)?;
    (mode == MtlsMode::Strict).then_some(policy)
}

/// Whether the input shows that the pod has a sidecar, or that it has none.
fn is_shown(mesh: &Mesh, pod: &Pod, port: u16) -> bool {
    let policy = mtls_policy(mesh, &pod.namespace, &pod.labels, port).map(|(_, policy)| policy);
    match pod.dataplane {
        Dataplane::Sidecar { .. } => {
            let is_for_it = |policy: &PeerAuthentication| policy.meta.namespace != mesh.root_namespace;
            policy.is_some_and(is_for_it) || (!pod.is_assumed() && mesh.speaks_of(Topic::Namespace(&pod.namespace)))
        }
        _ => !pod.is_assumed(),
    }
}

fn effect(call: TlsCall) -> &'static str {
    if call.port.protocol.may_be_http() { "those requests get 503" } else { "those connections are reset" }
}
