//! A phase or a priority that is written under another kind's name for it, or at the wrong level.
//!
//! Such a field may be there for its own sake, as an EnvoyFilter's `priority` often is. So it is a slip only if the
//! expected order comes about once it is moved.

use chainproof_resources::dialect::Dialect;
use chainproof_resources::edit::{Edit, edited};
use chainproof_resources::{Inputs, Kind, Meta};
use chainproof_source::pointer::{dotted, escape};
use chainproof_xds::proto::items;
use heck::ToLowerCamelCase;
use itertools::Itertools;
use serde_json::Value;

use super::{Hint, is_in_order};
use crate::replan::Replanner;

const PHASE_NAMES: &[&str] = &["wasmPhase", "phase", "filterClass"];
const PRIORITY_NAMES: &[&str] = &["wasmPriority", "priority"];

pub(super) struct Slip<'a> {
    resource: &'a Meta,
    /// Where the value is written.
    pointer: String,
    /// The field of `spec` that the control plane reads it from.
    field: &'static str,
    value: &'a Value,
}

/// At most one for each field that a resource leaves unset.
pub(super) fn in_resources<'a>(resources: &[&'a Meta], dialect: &Dialect) -> Vec<Slip<'a>> {
    let mut slips = Vec::new();
    for &resource in resources {
        let fields = match resource.kind {
            Kind::EnvoyFilter if dialect.wasm_phase_fields => ["wasmPhase", "wasmPriority"],
            Kind::WasmPlugin | Kind::HigressPlugin | Kind::TrafficExtension => ["phase", "priority"],
            _ => continue,
        };
        for (field, names) in fields.into_iter().zip([PHASE_NAMES, PRIORITY_NAMES]) {
            if resource.manifest.spec().get(field).is_none() {
                slips.extend(find(resource, names).map(|(pointer, value)| Slip { resource, pointer, field, value }));
            }
        }
    }
    slips
}

/// The first of these names that stands at any of the levels where people put it.
fn find<'a>(resource: &'a Meta, names: &[&str]) -> Option<(String, &'a Value)> {
    let mut levels =
        Vec::from(["/spec", "", "/metadata", "/spec/pluginConfig", "/spec/defaultConfig"].map(String::from));
    for index in 0..items(&resource.manifest.spec()["configPatches"]).len() {
        levels
            .extend(["", "/match", "/patch", "/patch/value"].map(|step| format!("/spec/configPatches/{index}{step}")));
    }
    let document = resource.document().value();
    names.iter().cartesian_product(&levels).find_map(|(name, level)| {
        let mut fields = document.pointer(level)?.as_object()?.iter();
        let (key, value) = fields.find(|(key, _)| key.to_lower_camel_case() == *name)?;
        Some((format!("{level}/{}", escape(key)), value))
    })
}

/// The slips that must be mended for Envoy to take the chain with these filters in this order, if that does it.
pub(super) fn that_give(order: &[&str], slips: &[Slip], inputs: &Inputs, replanner: Replanner) -> Option<Vec<Hint>> {
    let gives_order = |mended: &[&Slip]| {
        let planned = if mended.is_empty() { None } else { replanner.order(&mend(inputs, mended)) };
        planned.is_some_and(|planned| is_in_order(order, planned.iter().map(String::as_str)))
    };
    let mut needed: Vec<_> = slips.iter().collect();
    if !gives_order(&needed) {
        return None;
    }
    for slip in slips {
        let others: Vec<_> = needed.iter().copied().filter(|other| !std::ptr::eq(*other, slip)).collect();
        if gives_order(&others) {
            needed = others;
        }
    }
    Some(needed.into_iter().map(Slip::hint).collect())
}

fn mend(inputs: &Inputs, slips: &[&Slip]) -> Inputs {
    let by_resource = slips.chunk_by(|a, b| std::ptr::eq(a.resource, b.resource));
    by_resource.fold(inputs.clone(), |inputs, own| {
        edited(&inputs, &own[0].resource.manifest, &Vec::from_iter(own.iter().flat_map(|slip| slip.edits())))
    })
}

impl Slip<'_> {
    fn edits(&self) -> [Edit; 2] {
        [
            Edit { path: self.pointer.clone(), value: Value::Null },
            Edit { path: format!("/spec/{}", self.field), value: self.value.clone() },
        ]
    }

    fn hint(&self) -> Hint {
        let Self { resource, pointer, field, value } = self;
        let message = if pointer == "/spec/priority" {
            format!(
                "`priority` says when the patches of {resource} run (O1), and gives no place among the plugins (M1)"
            )
        } else {
            format!("`{}` places nothing: {resource} is placed by `spec.{field}`", dotted(pointer))
        };
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let help = format!("write `{field}: {value}` directly under `spec` instead, as checked by planning again");
        Hint::new(resource.locate(pointer), message).help(help)
    }
}
