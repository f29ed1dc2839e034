//! `istioctl analyze` calls ADD an error on a route configuration or an HTTP route (A3).
//!
//! That fails a pipeline which runs it, even where the patch works.

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, Operation};

use crate::lint::istioctl::{allows_add_and_remove, misuse, patches_with};
use crate::lint::rule::Rule;

pub(super) struct AddMisused;

impl Rule for AddMisused {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let misused = patches_with(mesh, Operation::Add).filter(|patch| !allows_add_and_remove(patch.apply_to));
        misused.map(|patch| misuse(Code::AddMisused, "A3", patch, &[ApplyTo::HttpRoute])).collect()
    }
}
