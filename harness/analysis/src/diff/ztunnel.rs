//! Edits to policies that apply to ambient pods. No Envoy enforces those, so no plan shows them.

use std::collections::HashSet;

use chainproof_mesh::Mesh;
use chainproof_resources::{Kind, Meta};

use super::causes::Causes;
use super::change::Unjudged;
use super::edits::{Edit, Edits};
use super::old_and_new::OldAndNew;

const DATAPLANE_MODE: &str = "istio.io/dataplane-mode";

pub(super) fn edits(edits: &Edits, causes: &Causes, meshes: OldAndNew<&Mesh>) -> Vec<Unjudged> {
    let enrolled = meshes.each().flat_map(|mesh| &mesh.resources).filter(|meta| is_ambient(meta));
    let ambient_namespaces: HashSet<_> =
        enrolled.map(|meta| if meta.kind == Kind::Namespace { &meta.name } else { &meta.namespace }).collect();
    let reaches_ambient_pods = |meta: &Meta| {
        let is_mesh_wide = meshes.each().any(|mesh| mesh.root_namespace == meta.namespace);
        ambient_namespaces.contains(&meta.namespace) || (is_mesh_wide && !ambient_namespaces.is_empty())
    };
    let mut unjudged = Vec::new();
    for (index, edit) in edits.all.iter().enumerate() {
        let mut versions = edit.old.iter().chain(&edit.new);
        if versions.any(|meta| is_policy_for_pods(meta) && reaches_ambient_pods(meta)) && changes_spec(edit) {
            let reason = "for ambient pods ztunnel enforces it, and ztunnel is not modelled".to_owned();
            unjudged.push(Unjudged { cause: Some(causes.of_edit(index).clone()), reason });
        }
    }
    unjudged
}

fn is_ambient(meta: &Meta) -> bool {
    meta.manifest.labels.get(DATAPLANE_MODE).is_some_and(|mode| mode == "ambient")
        || meta.manifest.spec()["template"]["metadata"]["labels"][DATAPLANE_MODE] == "ambient"
}

/// One with a target is for a waypoint or a gateway.
fn is_policy_for_pods(meta: &Meta) -> bool {
    let spec = meta.manifest.spec();
    matches!(meta.kind, Kind::AuthorizationPolicy | Kind::PeerAuthentication)
        && spec.get("targetRef").or(spec.get("targetRefs")).is_none()
}

fn changes_spec(edit: &Edit) -> bool {
    edit.old.as_ref().map(|meta| meta.manifest.spec()) != edit.new.as_ref().map(|meta| meta.manifest.spec())
}
