//! Which of the things that were left out could change what one proxy does.

use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Meta};
use chainproof_text::sorted_groups;

/// Drops each `not-modelled` note that stands in a resource which cannot reach the proxy.
pub(crate) fn keep_bearing_on(mesh: &Mesh, proxy: &Proxy, findings: &mut Vec<Finding>) {
    if findings.iter().all(|finding| finding.code != Code::NotModelled) {
        return;
    }
    let start_of = |meta: &Meta| {
        let start = meta.locate("");
        (Arc::as_ptr(&start.file), start.line)
    };
    let by_start = sorted_groups(mesh.resources.iter().map(|meta| (start_of(meta), &**meta)));
    let is_beside_the_point = |finding: &Finding| {
        let (file, line) = (Arc::as_ptr(&finding.at.file), finding.at.line);
        let earlier = &by_start[..by_start.partition_point(|(start, _)| *start <= (file, line))];
        let (_, holders) = earlier.last().filter(|((theirs, _), _)| *theirs == file)?;
        let is_elsewhere =
            |meta: &&Meta| meta.document().span().contains(&finding.at.line) && !can_reach(mesh, proxy, meta);
        Some(holders.iter().all(is_elsewhere))
    };
    findings.retain(|finding| finding.code != Code::NotModelled || is_beside_the_point(finding) != Some(true));
}

/// False only where it is sure, since the part that was left out may be what decides.
fn can_reach(mesh: &Mesh, proxy: &Proxy, meta: &Meta) -> bool {
    let is_sidecar = matches!(proxy.role, Role::SidecarInbound | Role::SidecarOutbound);
    let is_in_scope = meta.namespace == proxy.namespace || meta.namespace == mesh.root_namespace;
    let spec = meta.manifest.spec();
    let has_all = |labels: &serde_json::Value| {
        let mut pairs = labels.as_object().into_iter().flatten();
        pairs.all(|(key, value)| proxy.labels.get(key).is_some_and(|own| value == own))
    };
    // A proxy that flags describe may have only some of its pod's labels.
    let is_own_pod = |labels: &serde_json::Value| {
        let is_described = proxy.labels.iter().all(|(key, value)| labels[key] == *value);
        meta.namespace == proxy.namespace && (is_described || has_all(labels))
    };
    match meta.kind {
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
            keep_bearing_on(&mesh, &proxy(role, labels), &mut findings);
            chainproof_resources::finding::tidy(&mut findings);
            assert_eq!(findings.iter().map(|finding| finding.at.line).collect::<Vec<_>>(), expected, "{role} {labels}");
        }
    }
}
