//! What changes from one chain to another.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;
use similar::{Algorithm, DiffTag};

use super::outcomes::describe;
use crate::config::{Chain, Filter, Source};
use crate::names::{Layer, plugin_id};
use crate::plan::PatchOutcome;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "change", rename_all = "kebab-case")]
pub enum Change {
    Added { name: String, after: Option<String> },
    Removed { name: String },
    Moved { name: String, was_after: Option<String>, after: Option<String> },
    Renamed { name: String, to: String },
    StopsApplying { patch: String, file: String, line: u32, reason: String },
    StartsApplying { patch: String, file: String, line: u32, reason: String },
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = |after: &Option<String>| after.as_ref().map_or("first".to_owned(), |name| format!("after {name}"));
        match self {
            Self::Added { name, after } => write!(f, "added    {name}, {}", place(after)),
            Self::Removed { name } => write!(f, "removed  {name}"),
            Self::Moved { name, was_after, after } => {
                write!(f, "moved    {name}, from {} to {}", place(was_after), place(after))
            }
            Self::Renamed { name, to } => write!(f, "renamed  {name} to {to}"),
            Self::StopsApplying { patch, file, line, reason } => {
                write!(f, "stops applying   {patch} ({file}:{line}): {reason}")
            }
            Self::StartsApplying { patch, file, line, reason } => {
                write!(f, "starts applying  {patch} ({file}:{line}): {reason}")
            }
        }
    }
}

fn filters(chain: Option<&Chain>) -> Vec<(Layer, &Filter)> {
    chain.into_iter().flat_map(Chain::all_filters).collect()
}

pub fn compare_chains(old: Option<&Chain>, new: Option<&Chain>) -> Vec<Change> {
    let (old, new) = (filters(old), filters(new));
    // A filter keeps its identity under a new name if it is the same plugin, or comes from the same patch.
    let identities = |own: &[(Layer, &Filter)], other: &[(Layer, &Filter)]| {
        let mut counts = HashMap::new();
        let identity = |(layer, filter): &(Layer, &Filter)| {
            let is_in_both = other.iter().any(|(_, held)| held.name() == filter.name());
            let key = match (&filter.origin.source, plugin_id(filter.name())) {
                (_, Some(id)) => format!("plugin {id}"),
                (Source::Patch(patch), _) if !is_in_both && patch.apply_to.layer().is_some() => patch.to_string(),
                _ => filter.name().to_owned(),
            };
            (*layer, *counts.entry((*layer, key.clone())).and_modify(|count| *count += 1).or_insert(0), key)
        };
        own.iter().map(identity).collect::<Vec<_>>()
    };
    let (old_ids, new_ids) = (identities(&old, &new), identities(&new, &old));
    let name = |list: &[(Layer, &Filter)], index: usize| list[index].1.name().to_owned();
    let previous = |list: &[(Layer, &Filter)], index: usize| {
        index.checked_sub(1).filter(|&i| list[i].0 == list[index].0).map(|i| name(list, i))
    };
    let mut changes = Vec::new();
    for operation in similar::capture_diff_slices(Algorithm::Myers, &old_ids, &new_ids)
        .iter()
        .filter(|op| op.tag() != DiffTag::Equal)
    {
        let gone = operation.old_range().filter(|&index| !new_ids.contains(&old_ids[index]));
        changes.extend(gone.map(|index| Change::Removed { name: name(&old, index) }));
        changes.extend(operation.new_range().map(|index| match old_ids.iter().position(|id| *id == new_ids[index]) {
            Some(was) => {
                Change::Moved { name: name(&new, index), was_after: previous(&old, was), after: previous(&new, index) }
            }
            None => Change::Added { name: name(&new, index), after: previous(&new, index) },
        }));
    }
    let pairs = old_ids
        .iter()
        .enumerate()
        .filter_map(|(was, id)| Some((name(&old, was), name(&new, new_ids.iter().position(|new| new == id)?))));
    changes.extend(pairs.filter(|(name, to)| name != to).map(|(name, to)| Change::Renamed { name, to }));
    changes
}

/// `still_exists` says whether the new input has a patch that has no outcome there, as when its resource is refused.
pub fn compare_outcomes(
    old: &[PatchOutcome],
    new: &[PatchOutcome],
    still_exists: impl Fn(&str) -> bool,
) -> Vec<Change> {
    let new: HashMap<_, _> = new.iter().map(|outcome| (outcome.patch.to_string(), outcome)).collect();
    let change = |was: &PatchOutcome| {
        let patch = was.patch.to_string();
        let now = new.get(&patch).filter(|now| now.is_applied() != was.is_applied());
        let at = now.map_or(&was.patch, |now| &now.patch).locate("");
        let (file, line) = (at.file.name.clone(), at.line);
        match now {
            Some(now) if now.is_applied() => Some(Change::StartsApplying { patch, file, line, reason: describe(now) }),
            Some(now) => Some(Change::StopsApplying { patch, file, line, reason: describe(now) }),
            None if was.is_applied() && !new.contains_key(&patch) && still_exists(&patch) => {
                Some(Change::StopsApplying {
                    patch,
                    file,
                    line,
                    reason: "its resource is refused, or no longer selects the proxy".to_owned(),
                })
            }
            None => None,
        }
    };
    old.iter().filter(|outcome| !outcome.patch.owner.is_installed()).filter_map(change).collect()
}
