//! Finds the edits behind each change, by planning again without them.
//!
//! ```text
//! fields     the edited fields of one resource: their lines, and how to undo them
//! suspects   the edits that can have made a change
//! search     the fewest of those whose undoing undoes it
//! trial      the new side with some edits undone
//! mark       whether a change is still there in a trial
//! budget     how much work the trials may take
//! trace      all of that, for every change of a comparison
//! ```

mod budget;
mod fields;
mod mark;
mod search;
mod suspects;
mod trace;
mod trial;

use std::collections::HashSet;

use chainproof_resources::names::HIGRESS_CONFIG_MAP;
use chainproof_resources::{Kind, Meta};
use chainproof_xds::proto::text;
use fields::Fields;
use itertools::Itertools;

use super::change::Cause;
use super::edits::Edits;

pub(super) struct Causes<'a> {
    edits: &'a Edits,
    /// One for each edit.
    fields: Vec<Fields<'a>>,
}

impl<'a> Causes<'a> {
    pub fn index(edits: &'a Edits) -> Self {
        Self { edits, fields: edits.all.iter().map(Fields::of).collect() }
    }

    /// The first edited line of a resource.
    pub fn of_edit(&self, edit: usize) -> Cause {
        self.fields[edit].first_line()
    }

    /// The first edited line of each mesh resource that is not among these causes.
    pub fn untraced<'c>(&self, found: impl Iterator<Item = &'c Cause>) -> Vec<Cause> {
        let traced: HashSet<_> = found.map(|cause| &cause.resource).collect();
        let for_mesh = self.edits.all.iter().positions(|edit| is_mesh_resource(&edit.latest));
        for_mesh.map(|edit| self.of_edit(edit)).filter(|cause| !traced.contains(&cause.resource)).collect()
    }
}

/// Workloads and their like are not, since most edits to them are not meant for the mesh.
fn is_mesh_resource(meta: &Meta) -> bool {
    let api_version = text(&meta.document().value()["apiVersion"]);
    meta.kind == Kind::Ingress
        || meta.manifest.is_higress_controller()
        || (meta.kind == Kind::ConfigMap && meta.name == HIGRESS_CONFIG_MAP)
        || ["istio.io/", "higress.io/", "gateway.networking"].iter().any(|group| api_version.contains(group))
}
