//! `wasmPhase` or `wasmPriority` places no filter, so the filter does not run among the plugins as its author expects.

use chainproof_mesh::Mesh;
use chainproof_resources::dialect::{ControlPlane, Mixing};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, EnvoyFilter, Patch};

use crate::lint::rule::Rule;

pub(super) struct PhaseIgnored;

impl Rule for PhaseIgnored {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        mesh.store.user_envoy_filters.iter().flat_map(|filter| check_resource(filter, &mesh.control_plane)).collect()
    }
}

fn check_resource(filter: &EnvoyFilter, plane: &ControlPlane) -> Vec<Finding> {
    let spec = filter.meta.manifest.spec();
    let ignored = |field: &str, cause: &str, help: &str| {
        let at = filter.meta.locate(&format!("/spec/{field}"));
        vec![Code::PhaseIgnored.at(at, format!("`{field}` {cause}")).help(help)]
    };
    if !plane.dialect.wasm_phase_fields
        && let Some(field) = ["wasmPhase", "wasmPriority"].into_iter().find(|field| spec.get(field).is_some())
    {
        let cause = format!(
            "is not in the schema of {}: the API server prunes it, and a strict kubectl refuses the file (D4)",
            plane.dialect.name
        );
        return ignored(field, &cause, "use INSERT_BEFORE or INSERT_AFTER with a plugin's filter as the anchor");
    }
    let is_phased = ["AUTHN", "AUTHZ", "STATS"].iter().any(|phase| spec["wasmPhase"] == *phase);
    if !is_phased {
        if spec["wasmPriority"].as_i64().is_some_and(|priority| priority != 0) {
            return ignored("wasmPriority", "is ignored without a `wasmPhase` (M1)", "add `wasmPhase`");
        }
        return Vec::new();
    }
    let mixing = plane.mixing();
    if mixing == Mixing::None {
        return ignored("wasmPhase", "is ignored while mixed sorting is off (Q12)", "turn the feature flag on");
    }
    let inserts: Vec<_> =
        filter.patches.iter().filter(|patch| patch.operation.inserts() && patch.apply_to.layer().is_some()).collect();
    if inserts.is_empty() && filter.refusal.is_none() {
        let cause = "only makes this resource's patches run early, since it adds no filter (M5)";
        return ignored("wasmPhase", cause, "remove it, unless that is meant");
    }
    // The two fields could not be read, which is reported as `invalid-resource`.
    if filter.slot.is_none() {
        return Vec::new();
    }
    inserts.into_iter().filter(|patch| patch.slot_under(mixing).is_none()).map(|patch| no_slot(patch, plane)).collect()
}

fn no_slot(patch: &Patch, plane: &ControlPlane) -> Finding {
    let name = patch.value_name();
    if patch.apply_to == ApplyTo::HttpFilter {
        let message = format!("`wasmPhase` gives {name} no slot: in {} only ADD takes one (M2)", plane.dialect.name);
        Code::PhaseIgnored.at(patch.locate("/patch/operation"), message).help("write `operation: ADD`")
    } else {
        let message = format!("`wasmPhase` gives {name} no slot: only HTTP filters mix with plugins (M5)");
        Code::PhaseIgnored.at(patch.locate("/applyTo"), message).help("place it with an anchor")
    }
}
