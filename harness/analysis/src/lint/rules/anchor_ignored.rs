//! A patch has an anchor, but `wasmPhase` places its filter, so it does not land where it seems to (M2, Q5).

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::rule::{Rule, users_patches};

pub(super) struct AnchorIgnored;

impl Rule for AnchorIgnored {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let mixing = mesh.control_plane.mixing();
        let mut findings = Vec::new();
        for patch in users_patches(mesh).filter(|patch| patch.slot_under(mixing).is_some()) {
            let Some(anchor) = patch.anchor() else { continue };
            let message = format!("the anchor {anchor} is ignored, because `wasmPhase` places the filter (M2, Q5)");
            let at = patch.locate(patch.anchor_pointer());
            findings.push(Code::AnchorIgnored.at(at, message).help("remove the anchor, or the phase"));
        }
        findings
    }
}
