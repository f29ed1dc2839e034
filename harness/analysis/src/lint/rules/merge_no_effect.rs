//! A MERGE, or a field of its value, changes nothing, so a setting that the file shows is not in force.
//!
//! Protobuf reads a false or a zero as unset (P28), a filter takes only its `name` and `typed_config` (P29), and a
//! `transport_socket` is merged alone (P30).

use chainproof_planner::{Clause, PatchOutcome};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, Operation, Patch};
use heck::ToLowerCamelCase;
use serde_json::Value;

use crate::lint::places::locate_field;
use crate::lint::rule::{Rule, Unapplied};

/// The zeros of the enums that a control plane sets to something else.
const ENUM_ZEROS: [&str; 6] =
    ["ROUND_ROBIN", "STATIC", "SANITIZE", "OVERWRITE", "AUTO", "IMPLEMENTATION_SPECIFIC_DEFAULT"];

pub(super) struct MergeNoEffect;

impl Rule for MergeNoEffect {
    fn check_outcome(&self, outcome: &PatchOutcome) -> Vec<Finding> {
        let patch = &outcome.patch;
        if patch.operation != Operation::Merge || !outcome.is_applied() || outcome.aborts.is_some() {
            return Vec::new();
        }
        let mut findings: Vec<_> = outcome.lost.iter().map(|lost| lost_field(patch, &lost.field, &lost.kept)).collect();
        findings.extend(patch.zeros.iter().filter_map(|pointer| unset_zero(patch, pointer)));
        if is_on_filter(patch) {
            findings.extend(unused_filter_fields(patch));
        }
        findings
    }

    fn check_unapplied(&self, unapplied: &Unapplied) -> Option<Finding> {
        if unapplied.miss.clause != Clause::NoConfig {
            return None;
        }
        let help = "change the plugin or its EXTENSION_CONFIG instead";
        Some(unapplied.finding(Code::MergeNoEffect, "/patch/operation").help(help))
    }
}

fn is_on_filter(patch: &Patch) -> bool {
    patch.apply_to.layer().is_some()
}

fn how_to_write_a_zero(patch: &Patch) -> &'static str {
    match patch.apply_to {
        ApplyTo::HttpFilter | ApplyTo::VirtualHost => "REPLACE the whole value instead",
        _ => "set it through the mesh config or another resource",
    }
}

/// A field that did not get the patch's value. `kept` is the one that it still has.
fn lost_field(patch: &Patch, field: &str, kept: &Value) -> Finding {
    let parent = if is_on_filter(patch) { "typed_config." } else { "" };
    let at = locate_field(patch, &format!("{parent}{field}"));
    if kept.is_null() {
        let message = format!("`{field}` is ignored beside `transport_socket` (P30)");
        Code::MergeNoEffect.at(at, message).help("move it to a patch of its own")
    } else {
        let message = format!("`{field}` stays {kept}: MERGE cannot write a false or a zero over it (P28)");
        Code::MergeNoEffect.at(at, message).help(how_to_write_a_zero(patch))
    }
}

/// `pointer` leads from the patch's value to a zero.
fn unset_zero(patch: &Patch, pointer: &str) -> Option<Finding> {
    // Inside a list, a map or a nested config, a zero is part of a value that is added whole. A filter's own
    // `typed_config` is merged field by field.
    let is_added_whole = |step: &str| step.parse::<usize>().is_ok() || step.to_lower_camel_case().starts_with("typed");
    let merged_steps = if is_on_filter(patch) { 2 } else { 1 };
    if pointer.split('/').skip(merged_steps).any(is_added_whole) {
        return None;
    }
    let pointer = patch.pointer(&format!("/patch/value{pointer}"));
    let zero = patch.owner.document().value().pointer(&pointer)?;
    if zero.as_str().is_some_and(|name| !ENUM_ZEROS.contains(&name)) {
        return None;
    }
    let field = pointer.rsplit('/').next().unwrap_or_default();
    let message = format!("`{field}` changes nothing: MERGE reads a false or a zero as unset (P28)");
    let help = format!("if it is set elsewhere, {}. Otherwise remove it", how_to_write_a_zero(patch));
    Some(Code::MergeNoEffect.at(patch.owner.locate(&pointer), message).help(help))
}

fn unused_filter_fields(patch: &Patch) -> impl Iterator<Item = Finding> {
    let fields = patch.value.as_object().into_iter().flat_map(|fields| fields.keys());
    fields.filter(|field| !["name", "typed_config"].contains(&field.as_str())).map(|field| {
        let message = format!("`{field}` is ignored: MERGE uses only a filter's `name` and `typed_config` (P29)");
        Code::MergeNoEffect.at(locate_field(patch, field), message).help("REPLACE the filter instead")
    })
}
