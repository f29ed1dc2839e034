//! The new side with some edits undone.

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_mesh::inventory::{self, Hints};
use chainproof_mesh::{LoadOptions, Mesh};
use chainproof_resources::{Inputs, Manifest};

use crate::diff::edits::{Edit, report_order};
use crate::diff::sides::{Side, Sides};

pub(super) struct Trial<'a> {
    original: &'a Sides<'a>,
    inputs: Inputs,
    mesh: Mesh,
    hints: Hints,
}

impl<'a> Trial<'a> {
    /// With these resources as the old side has them. `None` if no cluster would take the result.
    pub fn without<'e>(sides: &'a Sides<'a>, edits: impl Iterator<Item = &'e Edit>) -> Option<Self> {
        let undone: HashSet<_> = edits.map(|edit| report_order(&edit.latest)).collect();
        let is_undone = |manifest: &Manifest, side: Side| {
            let namespace = manifest.namespace.as_deref().unwrap_or(&side.mesh.default_namespace);
            undone.contains(&(namespace, manifest.name.as_str(), manifest.kind))
        };
        let mut inputs = sides.new.inputs.clone();
        inputs.manifests.retain(|manifest| !is_undone(manifest, sides.new));
        inputs.manifests.extend(sides.old.inputs.manifests.iter().filter(|old| is_undone(old, sides.old)).cloned());
        Self::load(sides, inputs)
    }

    /// With another version of one resource.
    pub fn with(sides: &'a Sides<'a>, edit: &Edit, version: Manifest) -> Option<Self> {
        let mut inputs = sides.new.inputs.clone();
        *inputs.manifests.iter_mut().find(|manifest| Arc::ptr_eq(manifest, &edit.latest.manifest))? = Arc::new(version);
        Self::load(sides, inputs)
    }

    fn load(original: &'a Sides<'a>, inputs: Inputs) -> Option<Self> {
        let Sides { old, new, .. } = original;
        // What was guessed from the files must stay as it is, or the guess would show as a change.
        let options = LoadOptions { namespace: Some(new.mesh.default_namespace.clone()), ..new.load.clone() };
        let mut mesh = Mesh::load(&inputs, &options).ok()?;
        mesh.is_namespace_guessed = new.mesh.is_namespace_guessed;
        mesh.topics = new.mesh.topics.clone();
        let mut hints = new.hints.clone();
        if old.hints.labels != new.hints.labels {
            hints.labels = None;
            inventory::resolve_workload(&mesh, &mut hints).ok()?;
        }
        Some(Self { original, inputs, mesh, hints })
    }

    /// From the old side to this.
    pub fn sides(&self) -> Sides<'_> {
        let new = Side { mesh: &self.mesh, hints: &self.hints, inputs: &self.inputs, ..self.original.new };
        Sides { new, ..*self.original }
    }
}
