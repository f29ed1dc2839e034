//! The edited fields of one resource: their lines, and how to undo them.

use std::cmp::Reverse;

use chainproof_resources::{Kind, Manifest, Meta};
use chainproof_source::{Location, pointer};
use chainproof_xds::compare::{FieldChange, edited_fields};
use serde_json::Value;

use super::is_mesh_resource;
use crate::diff::change::{Cause, EditedField, Verb, Version, hidden_values};
use crate::diff::edits::Edit;

/// A longer value is left to the line that the cause names.
const VALUE_CHARS: usize = 60;

pub(super) struct Fields<'a> {
    edit: &'a Edit,
    /// Empty for a resource that is added or deleted.
    changes: Vec<FieldChange>,
}

impl<'a> Fields<'a> {
    pub fn of(edit: &'a Edit) -> Self {
        let both = edit.old.as_ref().zip(edit.new.as_ref());
        let changes = both.map(|(old, new)| edited_fields(old.document().value(), new.document().value()));
        let mut changes = changes.unwrap_or_default();
        // A release's labels and annotations change with every version of a chart.
        changes.sort_by_key(|change| !change.path.starts_with("/spec"));
        Self { edit, changes }
    }

    pub fn count(&self) -> usize {
        self.changes.len()
    }

    /// Whether a workload only gets other images, more or fewer replicas, or a new release's labels.
    pub fn are_of_rollout(&self) -> bool {
        let is_of_rollout = |path: &str| {
            path.ends_with("/image")
                || path == "/spec/replicas"
                || (path.starts_with("/metadata/") && self.edit.latest.kind != Kind::Pod)
        };
        !self.changes.is_empty() && self.changes.iter().all(|change| is_of_rollout(&change.path))
    }

    /// It names the field only if no other is edited.
    pub fn first_line(&self) -> Cause {
        let cause = self.line_of(0);
        if self.count() == 1 { cause } else { Cause { field: None, ..cause } }
    }

    pub fn line_of(&self, field: usize) -> Cause {
        let Edit { old, new, latest, .. } = self.edit;
        let change = self.changes.get(field);
        let is_gone = new.is_none() || change.is_some_and(|change| change.to.is_null());
        let meta = old.as_ref().filter(|_| is_gone).unwrap_or(latest);
        let at = match change {
            Some(change) => first_new_line(meta.locate(&change.path), &change.from, &change.to),
            None => meta.locate("/metadata/name"),
        };
        let version = if is_gone { Version::Old } else { Version::New };
        let cause = Cause::in_resource(meta, &at).edited(self.edit.verb(), version);
        Cause { field: change.map(|change| described(meta, change)), ..cause }
    }

    /// The new version with these fields as they were. `None` if that is no resource.
    pub fn undone(&self, fields: &[usize]) -> Option<Manifest> {
        let manifest = &self.edit.new.as_ref()?.manifest;
        let mut value = manifest.document.value().clone();
        let mut changes: Vec<_> = fields.iter().map(|&field| &self.changes[field]).collect();
        changes.sort_by_cached_key(|change| undoing_order(change));
        for change in changes {
            undo(&mut value, change)?;
        }
        Manifest::read(manifest.document.with_value(value), manifest.step).ok()?
    }
}

/// Each step must leave the indexes of the later ones as they are.
fn undoing_order(change: &FieldChange) -> impl Ord + use<> {
    let depth = change.path.matches('/').count();
    let index = change.path.rsplit('/').next().and_then(|step| step.parse::<isize>().ok()).unwrap_or_default();
    let is_added = change.from.is_null();
    (Reverse(depth), change.to.is_null(), is_added, if is_added { -index } else { index })
}

fn undo(document: &mut Value, FieldChange { path, from, to }: &FieldChange) -> Option<()> {
    let (parent, _) = path.rsplit_once('/')?;
    let step = pointer::steps(path).last()?;
    match document.pointer_mut(parent)? {
        Value::Object(fields) if from.is_null() => _ = fields.remove(&step),
        Value::Object(fields) => _ = fields.insert(step, from.clone()),
        Value::Array(items) => {
            let index: usize = step.parse().ok()?;
            if to.is_null() {
                items.insert(index.min(items.len()), from.clone());
            } else if from.is_null() && index < items.len() {
                items.remove(index);
            } else {
                *items.get_mut(index)? = from.clone();
            }
        }
        _ => return None,
    }
    Some(())
}

fn described(meta: &Meta, FieldChange { path, from, to }: &FieldChange) -> EditedField {
    let mut name = String::new();
    for step in pointer::steps(path).skip(path.starts_with("/spec/").into()) {
        name += &if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
    }
    let edit = match (from, to) {
        (Value::Null, _) => Verb::Added,
        (_, Value::Null) => Verb::Deleted,
        _ => Verb::Changed,
    };
    // The values of a workload or a ConfigMap are the application's, and none of a report's business.
    let is_shown = edit != Verb::Deleted && (is_mesh_resource(meta) || meta.kind == Kind::Service);
    let value = is_shown.then(|| {
        let [_, shown] = hidden_values(path, from, to);
        shown.as_str().map_or_else(|| shown.to_string(), str::to_owned)
    });
    let value = value.filter(|value| value.len() <= VALUE_CHARS && !value.contains(['\n', '`']));
    EditedField { name: name.trim_start_matches('.').to_owned(), edit, value }
}

/// Within a script that starts at `start`, the first line that differs.
fn first_new_line(start: Location, from: &Value, to: &Value) -> Location {
    let (Some(old), Some(new)) = (from.as_str(), to.as_str().filter(|text| text.trim_end().contains('\n'))) else {
        return start;
    };
    let same = old.lines().zip(new.lines()).take_while(|(was, now)| was == now).count();
    let mut written = start.file.text.lines().zip(1..).skip(start.line as usize - 1 + same).take(2);
    let wanted = new.lines().nth(same).map(str::trim);
    written
        .find(|(line, _)| Some(line.trim()) == wanted)
        .map_or(start.clone(), |(_, line)| Location::new(&start.file, line))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn undoing_every_field_gives_the_old_value() {
        for (old, new) in [
            (json!({"a": 1, "b/c": 2}), json!({"a": 2, "d": 3})),
            (json!({"l": ["a", "b", "c", "d"]}), json!({"l": ["b", "x", "y", "d", "z"]})),
            (
                json!({"l": [{"name": "a"}, {"name": "b", "v": [1, 2]}]}),
                json!({"l": [{"name": "x"}, {"name": "y"}, {"name": "b", "v": [2]}]}),
            ),
        ] {
            let mut changes = edited_fields(&old, &new);
            changes.sort_by_cached_key(undoing_order);
            let mut undone = new;
            for change in &changes {
                undo(&mut undone, change).unwrap();
            }
            assert_eq!(undone, old);
        }
    }
}
