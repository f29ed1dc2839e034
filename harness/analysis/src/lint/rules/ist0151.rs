//! `istioctl analyze` warns of INSERT_BEFORE, INSERT_AFTER, REMOVE or REPLACE in a resource with no `priority` (A1).
//!
//! Such a patch depends on what ran before it, and without a priority the age of the resources decides that.

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::istioctl::relative_patches;
use crate::lint::rule::Rule;

pub(super) struct RelativeOperation;

impl Rule for RelativeOperation {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let patches = relative_patches(mesh).into_iter().filter(|patch| !patch.follows_versioned);
        patches.map(|patch| patch.finding(Code::RelativeOperation, " (A1)")).collect()
    }
}
