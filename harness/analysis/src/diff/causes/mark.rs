//! Whether a change is still there when some edits are undone.
//!
//! A field that two edits shape has a third value with only one of them. So a change stays until its field is back.

use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};

use chainproof_xds::compare::Object;
use itertools::Itertools;
use serde_json::Value;

use crate::diff::change::{Change, What};

#[derive(PartialEq, Eq, Hash)]
struct Mark<'a> {
    object: Option<Object>,
    name: &'a str,
    action: Option<&'a str>,
    is_implied: bool,
    aspect: Aspect<'a>,
}

#[derive(PartialEq, Eq, Hash)]
enum Aspect<'a> {
    Exactly(&'a What),
    /// With an empty path, the whole object.
    Field(&'a str),
    /// Something at or below this field is gone.
    Loss(&'a str),
    /// Other edits shift the indexes of a list, so what is in one goes by its values.
    InList {
        path: String,
        from: &'a Value,
        to: &'a Value,
    },
    Other(Discriminant<What>),
}

/// The changes from the old side to a trial.
pub(super) struct Remaining<'a>(HashSet<Mark<'a>>);

impl<'a> Remaining<'a> {
    pub fn of(changes: impl Iterator<Item = &'a Change>) -> Self {
        let mut marks = HashSet::new();
        for change in changes {
            marks.extend([Aspect::Exactly(&change.what), aspect(change)].map(|aspect| Mark::of(change, aspect)));
            if is_loss(change) {
                marks.extend(path_and_parents(change).map(|path| Mark::of(change, Aspect::Loss(path))));
            }
        }
        Self(marks)
    }

    pub fn has_exactly(&self, change: &'a Change) -> bool {
        self.0.contains(&Mark::of(change, Aspect::Exactly(&change.what)))
    }

    pub fn has(&self, change: &'a Change) -> bool {
        let has = |aspect| self.0.contains(&Mark::of(change, aspect));
        let had_value = matches!(&change.what, What::Changed { from, .. } if !from.is_null());
        let own = aspect(change);
        let is_partly_lost = matches!(own, Aspect::Field(path) if is_loss(change) && has(Aspect::Loss(path)));
        has(own) || is_partly_lost || (had_value && path_and_parents(change).any(|path| has(Aspect::Field(path))))
    }
}

impl<'a> Mark<'a> {
    fn of(change: &'a Change, aspect: Aspect<'a>) -> Self {
        let Change { object, is_implied, .. } = *change;
        Self { object, name: change.what.name(), action: change.action.as_deref(), is_implied, aspect }
    }
}

fn aspect(change: &Change) -> Aspect<'_> {
    let is_index = |step: &str| step.parse::<usize>().is_ok();
    match &change.what {
        What::Added { .. } | What::Removed { .. } => Aspect::Field(""),
        What::Changed { path, from, to, .. } if path.split('/').any(is_index) => {
            Aspect::InList { path: path.split('/').filter(|step| !is_index(step)).join("/"), from, to }
        }
        What::Changed { path, .. } => Aspect::Field(path),
        other => Aspect::Other(discriminant(other)),
    }
}

fn is_loss(change: &Change) -> bool {
    matches!(change.what, What::Removed { .. } | What::Changed { to: Value::Null, .. })
}

fn path_and_parents(change: &Change) -> impl Iterator<Item = &str> {
    let path = change.what.path().unwrap_or_default();
    path.match_indices('/').map(move |(end, _)| &path[..end]).chain([path])
}
