//! Admits an EnvoyFilter, and loads its patches as the control plane does (V10, P1 to P4, M1).

use std::sync::Arc;

use chainproof_xds::proto::text;
use heck::ToLowerCamelCase;
use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::{Admission, patch};
use crate::dialect::{Mixing, Phase};
use crate::fields::envoy_filter::{Slot, Spec, WrittenPatch};
use crate::fields::patch_enums::FilterClass;
use crate::finding::Code;
use crate::{ApplyTo, Attachment, EnvoyFilter, Operation, Patch};

/// The fields of EnvoyFilter, to suggest in place of a slip.
const FIELDS: &str = "priority workloadSelector labels targetRefs configPatches applyTo match context listener \
    portNumber filterChain filter subFilter name patch operation value routeConfiguration vhost route cluster \
    proxyVersion wasmPhase wasmPriority";

/// The fields that place a filter among the plugins, each after the names that people give it.
const PLACING_FIELDS: [([&str; 2], &str); 2] =
    [(["phase", "wasmPhase"], "wasmPhase"), (["priority", "wasmPriority"], "wasmPriority")];

/// The fields that Higress adds to the spec.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SlotFields {
    wasm_phase: Phase,
    wasm_priority: i32,
}

impl Admission<'_> {
    /// Gives even one that is refused, with the cause. The `@type` of a filter among `stand_ins` counts as known.
    pub fn envoy_filter(&mut self, stand_ins: &[String]) -> EnvoyFilter {
        let spec = self.read_spec();
        self.check_attachment(&spec);
        let written_slot = self.read_slot(&spec);
        let slot = if self.mixing == Mixing::None { None } else { written_slot };
        let written = spec.config_patches.into_iter().map(Option::unwrap_or_default).enumerate();
        let patches = written.map(|(index, patch)| Arc::new(self.load_patch(index, patch, slot, stand_ins))).collect();
        EnvoyFilter {
            meta: self.meta.clone(),
            attachment: Attachment {
                selector: spec.workload_selector.unwrap_or_default().labels,
                targets: spec.target_refs,
            },
            priority: spec.priority,
            slot,
            patches,
            refusal: self.refusal.clone(),
        }
    }

    /// Reports the fields that the API server would prune. A spec that cannot be read is refused, and counts as empty.
    fn read_spec(&mut self) -> Spec {
        let mut unknown = Vec::new();
        let spec = self.meta.document().read_noting_unknown("/spec", |pointer| unknown.push(pointer));
        unknown.retain(|pointer| !self.meta.notes().pruned.contains(pointer));
        for pointer in &unknown {
            self.prune(pointer);
        }
        spec.inspect_err(|mismatch| self.refuse_mismatch("V10", mismatch)).unwrap_or_default()
    }

    fn check_attachment(&mut self, spec: &Spec) {
        let has_targets = !spec.target_refs.is_empty();
        // Higress's CRD has no `targetRefs` (D10).
        if has_targets && !self.dialect.envoy_filter_targets {
            self.prune("/spec/targetRefs");
        }
        if let Some(selector) = &spec.workload_selector {
            self.check_selector("/spec/workloadSelector", &selector.labels);
            if has_targets && self.dialect.envoy_filter_targets {
                self.refuse("V10", "/spec/targetRefs", "it has both `workloadSelector` and `targetRefs`", "keep one");
            }
        }
    }

    fn read_slot(&mut self, spec: &Spec) -> Option<Slot> {
        // Istio's schema lacks both fields, so it never looks at their values (D4).
        if !self.dialect.wasm_phase_fields || (spec.wasm_phase.is_none() && spec.wasm_priority.is_none()) {
            return None;
        }
        let read = self.meta.document().read("/spec");
        let fields: SlotFields = read.inspect_err(|mismatch| self.refuse_mismatch("V10", mismatch)).ok()?;
        if fields.wasm_phase == Phase::Unspecified {
            return None;
        }
        Some(Slot { phase: fields.wasm_phase, priority: fields.wasm_priority })
    }

    fn load_patch(
        &mut self,
        index: usize,
        mut written: WrittenPatch,
        slot: Option<Slot>,
        stand_ins: &[String],
    ) -> Patch {
        let checked = patch::check(&format!("/spec/configPatches/{index}"), &mut written, self, stand_ins);
        let body = written.patch.unwrap_or_default();
        let (value, zeros, dropped) = match checked {
            Ok(read) => (read.value, read.zeros, None),
            // The name lets a scenario say that this filter must be absent.
            Err(cause) => (json!({"name": text(&body.value.unwrap_or_default()["name"])}), Vec::new(), Some(cause)),
        };
        let version = &written.r#match.proxy.proxy_version;
        Patch {
            owner: self.meta.clone(),
            index,
            apply_to: written.apply_to,
            operation: effective_operation(body.operation, written.apply_to),
            written_operation: body.operation,
            has_filter_class: body.filter_class != FilterClass::Unspecified,
            proxy_version: if version.is_empty() { None } else { Regex::new(version).ok() },
            matches: written.r#match,
            value,
            zeros,
            slot,
            dropped,
        }
    }

    /// Reports a field that the dialect's EnvoyFilter does not have.
    pub(super) fn prune(&mut self, pointer: &str) {
        let field = pointer.rsplit('/').next().unwrap_or_default();
        let message = format!(
            "`{field}` is not a field here in {}'s {}: the API server prunes it, and a strict kubectl refuses the file",
            self.dialect.name,
            self.meta.kind.name()
        );
        let camel_case = field.to_lower_camel_case();
        let others = FIELDS.split_whitespace().filter(|known| *known != field);
        let placing = PLACING_FIELDS.iter().find(|(names, _)| names.contains(&camel_case.as_str()));
        let placing = placing.filter(|_| self.dialect.wasm_phase_fields).map(|(_, field)| field);
        let help = match chainproof_text::nearest(&camel_case, others) {
            _ if let Some(field) = placing => format!("to place the filter, write `{field}` directly under `spec`"),
            Some(meant) if meant == camel_case => format!("outside `patch.value`, fields are camelCase: `{meant}`"),
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "check its spelling and its indentation, or remove it".to_owned(),
        };
        self.report(Code::UnknownField, pointer, message, help);
    }
}

/// An insertion into what has no order is an ADD (P3). Outside filters, MERGE_AND_REPLACE_LIST acts where MERGE does (P32).
fn effective_operation(written: Operation, apply_to: ApplyTo) -> Operation {
    let is_filter = apply_to.layer().is_some();
    let is_ordered = is_filter || apply_to == ApplyTo::HttpRoute;
    match written {
        _ if written.inserts() && !is_ordered => Operation::Add,
        Operation::MergeAndReplaceList if !is_filter => Operation::Merge,
        _ => written,
    }
}
