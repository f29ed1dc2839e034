//! The edits that might move one filter past another.

use chainproof_planner::config::{Filter, Source};
use chainproof_resources::dialect::{Mixing, Phase};
use chainproof_resources::edit::Edit;
use chainproof_resources::names::{HCM, Layer};
use chainproof_resources::{Meta, Patch};
use serde_json::{Value, json};

use super::reason::slot_priority;
use crate::priority::written_priority;

pub(super) struct Candidate<'a> {
    pub resource: &'a Meta,
    /// At least one.
    pub edits: Vec<Edit>,
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    AheadOf,
    Behind,
}

/// The values worth trying for one field.
type Choices = Vec<Edit>;

/// Every combination of edits to the resource of `moved`.
pub(super) fn candidates<'a>(
    moved: &'a Filter,
    direction: Direction,
    other: &Filter,
    mixing: Mixing,
) -> Vec<Candidate<'a>> {
    let Some(resource) = moved.origin.source.resource().filter(|meta| !meta.is_installed()) else { return Vec::new() };
    let mut fields: Vec<Choices> = Vec::new();
    match &moved.origin.source {
        Source::Plugin(_) => fields.extend([outrank("/spec/priority", direction, other), phases("/spec/phase")]),
        Source::Patch(patch) => {
            if mixing != Mixing::None {
                fields.extend([outrank("/spec/wasmPriority", direction, other), phases("/spec/wasmPhase")]);
            }
            fields.extend([patch_priorities(other), operations(patch, direction), vec![anchor_on(patch, other)]]);
        }
        _ => {}
    }
    let written = resource.document().value();
    for choices in &mut fields {
        choices.retain(|edit| *written.pointer(&edit.path).unwrap_or(&Value::Null) != edit.value);
    }
    combinations(&fields).map(|edits| Candidate { resource, edits }).collect()
}

/// Each way to take at most one choice for each field, and at least one in all.
fn combinations(fields: &[Choices]) -> impl Iterator<Item = Vec<Edit>> {
    let mut all: Vec<Vec<Edit>> = vec![Vec::new()];
    for choices in fields {
        for so_far in all.clone() {
            all.extend(choices.iter().map(|choice| so_far.iter().chain([choice]).cloned().collect::<Vec<_>>()));
        }
    }
    all.into_iter().filter(|edits| !edits.is_empty())
}

fn set(path: &str, value: impl Into<Value>) -> Edit {
    Edit { path: path.to_owned(), value: value.into() }
}

/// Within a slot, the higher priority runs first.
fn outrank(path: &str, direction: Direction, other: &Filter) -> Choices {
    let priority = match (slot_priority(other), direction) {
        (None, _) => return Vec::new(),
        // The other is a plugin with no priority.
        (Some(i32::MIN), _) => 0,
        (Some(priority), Direction::AheadOf) => i64::from(priority) + 1,
        (Some(priority), Direction::Behind) => i64::from(priority) - 1,
    };
    vec![set(path, priority)]
}

fn phases(path: &str) -> Choices {
    let value = |phase: Phase| if phase == Phase::Unspecified { Value::Null } else { phase.name().into() };
    Phase::ALL.into_iter().map(|phase| set(path, value(phase))).collect()
}

/// Runs the patch just after, or just before, those of the other filter's resource.
fn patch_priorities(other: &Filter) -> Choices {
    let priority = other.origin.source.resource().map_or(0, |resource| written_priority(resource));
    vec![set("/spec/priority", priority + 1), set("/spec/priority", priority - 1)]
}

fn operations(patch: &Patch, direction: Direction) -> Choices {
    let beside = match direction {
        Direction::AheadOf => "INSERT_BEFORE",
        Direction::Behind => "INSERT_AFTER",
    };
    let path = patch.pointer("/patch/operation");
    [beside, "INSERT_FIRST", "ADD"].map(|operation| set(&path, operation)).into()
}

fn anchor_on(patch: &Patch, other: &Filter) -> Edit {
    if patch.matches.filter().is_none() && patch.apply_to.layer() == Some(Layer::Http) {
        let within_manager = json!({"name": HCM, "subFilter": {"name": other.name()}});
        set(&patch.pointer("/match/listener/filterChain/filter"), within_manager)
    } else {
        set(&patch.pointer(patch.anchor_pointer()), other.name())
    }
}
