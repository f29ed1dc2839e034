//! `istioctl analyze` calls REPLACE an error on most objects other than HTTP and network filters (A2).
//!
//! That fails a pipeline which runs it, even where the patch works.

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, Operation};

use crate::lint::istioctl::{allows_replace, misuse, patches_with};
use crate::lint::rule::Rule;

pub(super) struct ReplaceMisused;

impl Rule for ReplaceMisused {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let works_on = [ApplyTo::ListenerFilter, ApplyTo::VirtualHost];
        let misused = patches_with(mesh, Operation::Replace).filter(|patch| !allows_replace(mesh, patch.apply_to));
        misused.map(|patch| misuse(Code::ReplaceMisused, "A2", patch, &works_on)).collect()
    }
}
