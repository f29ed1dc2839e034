//! A patch sets `filterClass`. The API has that field, but no control plane reads it, so it places nothing (P4).

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::rule::{Rule, users_patches};

pub(super) struct FilterClassIgnored;

impl Rule for FilterClassIgnored {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let message = "`filterClass` is never read, and places nothing (P4)";
        let help = if mesh.control_plane.dialect.wasm_phase_fields {
            "use `wasmPhase` on the resource"
        } else {
            "use INSERT_BEFORE or INSERT_AFTER with an anchor"
        };
        users_patches(mesh)
            .filter(|patch| patch.has_filter_class)
            .map(|patch| Code::FilterClassIgnored.at(patch.locate("/patch/filterClass"), message).help(help))
            .collect()
    }
}
