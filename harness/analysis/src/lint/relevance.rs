//! Which of the things that were left out could change what one proxy does.

use std::collections::BTreeMap;

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Meta, written_labels};
use serde_json::Value;

use crate::file_id::FileId;

/// Drops each `not-modelled` note that stands in a resource which cannot reach any of the proxies.
pub fn keep_relevant(mesh: &Mesh, proxies: &[Proxy], findings: &mut Vec<Finding>) {
    if findings.iter().all(|finding| finding.code != Code::NotModelled) {
        return;
    }
    let mut by_start: BTreeMap<_, Vec<&Meta>> = BTreeMap::new();
    for meta in &mesh.resources {
        let start = meta.locate("");
        by_start.entry((FileId::of(&start), start.line)).or_default().push(meta);
    }
    let is_irrelevant = |finding: &Finding| {
        let at = finding.at.in_resource();
        let file = FileId::of(at);
        let line = at.line;
        let Some((_, holders)) = by_start.range((file, 0)..=(file, line)).next_back() else { return false };
        let reaches_any = |meta| proxies.iter().any(|proxy| can_reach(mesh, proxy, meta));
        holders.iter().all(|&meta| meta.document().span().contains(&line) && !reaches_any(meta))
    };
    findings.retain(|finding| finding.code != Code::NotModelled || !is_irrelevant(finding));
}

/// False only where it is sure, since the part that was left out may be what decides.
fn can_reach(mesh: &Mesh, proxy: &Proxy, meta: &Meta) -> bool {
    let is_sidecar = proxy.role.is_sidecar();
    let is_in_scope = meta.namespace == proxy.namespace || meta.namespace == mesh.root_namespace;
    let spec = meta.manifest.spec();
    let has_all = |labels: &Value| {
        let mut pairs = labels.as_object().into_iter().flatten();
        pairs.all(|(key, value)| proxy.labels.get(key).is_some_and(|own| value == own))
    };
    // A proxy that flags describe may have only some of its pod's labels.
    let is_own_pod = |labels: &Value| {
        let is_described = written_labels(&proxy.labels).iter().all(|(key, value)| labels[key] == *value);
        meta.namespace == proxy.namespace && (is_described || has_all(labels))
    };
    match meta.kind {
        _ if meta.manifest.is_control_plane() => true,
        Kind::Pod => is_own_pod(&meta.document().value()["metadata"]["labels"]),
        _ if spec["template"].get("metadata").is_some() => is_own_pod(&spec["template"]["metadata"]["labels"]),
        Kind::Gateway | Kind::ApiGateway | Kind::Ingress => !is_sidecar,
        Kind::Sidecar => is_sidecar && is_in_scope && has_all(&spec["workloadSelector"]["labels"]),
        Kind::AuthorizationPolicy | Kind::RequestAuthentication | Kind::PeerAuthentication | Kind::Telemetry => {
            (is_in_scope || proxy.role == Role::Waypoint) && has_all(&spec["selector"]["matchLabels"])
        }
        Kind::VirtualService | Kind::HttpRoute => proxy.role != Role::SidecarInbound,
        Kind::Service | Kind::ServiceEntry | Kind::DestinationRule => proxy.role != Role::SidecarInbound || is_in_scope,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::{mesh, proxy, resource};

    use super::*;

    #[test]
    fn a_note_is_kept_where_its_resource_can_reach_the_proxy() {
        let pod =
            "---\n{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {app: a}, annotations: {istio.io/new: x}}}\n";
        let rule =
            resource("DestinationRule", "far/b", "host: b, trafficPolicy: {tunnel: {targetHost: c, targetPort: 1}}");
        let unknown = "---\n{apiVersion: networking.istio.io/v1, kind: NextYear, metadata: {name: c}}\n";
        let mesh = mesh("istio-1.30", &[pod, &rule, unknown].concat());
        for (role, labels, expected) in [
            (Role::SidecarInbound, "app=a", vec![2, 9]),
            (Role::SidecarInbound, "app=b", vec![9]),
            (Role::SidecarOutbound, "app=b", vec![7, 9]),
        ] {
            let mut findings = mesh.findings.clone();
            keep_relevant(&mesh, &[proxy(role, labels)], &mut findings);
            chainproof_resources::finding::tidy(&mut findings);
            assert_eq!(findings.iter().map(|finding| finding.at.line).collect::<Vec<_>>(), expected, "{role} {labels}");
        }
    }
}
