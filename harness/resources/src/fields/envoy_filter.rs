//! EnvoyFilter, and its patches as the control plane loads them (P1 to P4, M1).

use std::fmt;
use std::sync::Arc;

use chainproof_source::Location;
use chainproof_xds::proto::text;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::attachment::{TargetRef, WorkloadSelector};
use super::patch_enums::{ApplyTo, FilterClass, Operation};
use crate::dialect::{Mixing, Phase};
use crate::{Attachment, Match, Meta, PatchId, Refusal};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WrittenPatch {
    pub apply_to: ApplyTo,
    pub r#match: Match,
    pub patch: Option<PatchBody>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PatchBody {
    pub operation: Operation,
    pub value: Option<Value>,
    pub filter_class: FilterClass,
}

/// The spec as it is written.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub workload_selector: Option<WorkloadSelector>,
    pub target_refs: Vec<TargetRef>,
    pub config_patches: Vec<Option<WrittenPatch>>,
    pub priority: i32,
    pub wasm_phase: Option<Value>,
    pub wasm_priority: Option<Value>,
}

/// A phased resource's place among the plugins (M1, M4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub phase: Phase,
    pub priority: i32,
}

pub struct EnvoyFilter {
    pub meta: Arc<Meta>,
    pub attachment: Attachment,
    pub priority: i32,
    /// Set only where the control plane acts on `wasmPhase`.
    pub slot: Option<Slot>,
    pub patches: Vec<Arc<Patch>>,
    /// Why admission would refuse it.
    pub refusal: Option<Refusal>,
}

pub struct Patch {
    pub owner: Arc<Meta>,
    pub index: usize,
    pub apply_to: ApplyTo,
    /// What the control plane takes the written operation for (P3, P32).
    pub operation: Operation,
    pub written_operation: Operation,
    pub has_filter_class: bool,
    pub matches: Match,
    pub proxy_version: Option<Regex>,
    /// In normal form.
    pub value: Value,
    /// Where the written value has a false, a zero or an empty string that protobuf reads as unset.
    pub zeros: Vec<String>,
    pub slot: Option<Slot>,
    /// Why the control plane drops it while loading (P2).
    pub dropped: Option<String>,
}

impl Patch {
    pub fn id(&self) -> PatchId {
        PatchId { resource: self.owner.id(), index: self.index }
    }

    pub fn pointer(&self, within: &str) -> String {
        format!("/spec/configPatches/{}{within}", self.index)
    }

    pub fn locate(&self, within: &str) -> Location {
        self.owner.locate(&self.pointer(within))
    }

    /// Whether its lists take the place of those that it is merged into (P32).
    pub fn replaces_lists(&self) -> bool {
        self.written_operation == Operation::MergeAndReplaceList
    }

    pub fn value_name(&self) -> &str {
        text(&self.value["name"])
    }

    /// The name that a filter patch is placed by or acts on (P7).
    pub fn anchor(&self) -> Option<&str> {
        match self.apply_to {
            ApplyTo::ListenerFilter => {
                Some(self.matches.listener.as_ref()?.listener_filter.as_str()).filter(|name| !name.is_empty())
            }
            ApplyTo::NetworkFilter => Some(&self.matches.filter()?.name),
            ApplyTo::HttpFilter => Some(&self.matches.filter()?.sub_filter.as_ref()?.name),
            _ => None,
        }
    }

    /// Where [`Self::anchor`] is written, within the patch.
    pub fn anchor_pointer(&self) -> &'static str {
        match self.apply_to {
            ApplyTo::ListenerFilter => "/match/listener/listenerFilter",
            ApplyTo::NetworkFilter => "/match/listener/filterChain/filter/name",
            _ => "/match/listener/filterChain/filter/subFilter/name",
        }
    }

    /// The slot that this patch's filter takes, if any (M2, Q4).
    pub fn slot_under(&self, mixing: Mixing) -> Option<Slot> {
        let takes_slot = match mixing {
            Mixing::None => false,
            Mixing::Shipped => self.operation == Operation::Add,
            Mixing::Proposed => self.operation.inserts(),
        };
        if takes_slot && self.apply_to == ApplyTo::HttpFilter { self.slot } else { None }
    }
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, patch {}", self.owner, self.index + 1)
    }
}
