//! `wasmPhase` or `wasmPriority` places no filter, so the filter does not run among the plugins as its author expects.

use chainproof_mesh::Mesh;
use chainproof_resources::dialect::{ControlPlane, Mixing};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{ApplyTo, EnvoyFilter, Operation, Patch};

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
        let help =
            "use INSERT_BEFORE or INSERT_AFTER with a plugin's filter as the anchor. Only Higress has that field";
        return ignored(field, &cause, help);
    }
    let is_phased = ["AUTHN", "AUTHZ", "STATS"].iter().any(|phase| spec["wasmPhase"] == *phase);
    if !is_phased {
        let has_priority = spec["wasmPriority"].as_i64().is_some_and(|priority| priority != 0);
        return match spec["wasmPhase"].as_str() {
            Some("UNSPECIFIED_PHASE") if has_priority || adds_http_filter(filter) => ignored(
                "wasmPhase",
                "is UNSPECIFIED_PHASE, which takes no slot: only plugins can sit in the default phase (M1)",
                "write AUTHN, AUTHZ or STATS, all of which run ahead of that phase. To run within it, use \
                INSERT_BEFORE or INSERT_AFTER with a plugin's filter as the anchor",
            ),
            None if has_priority && spec["wasmPhase"].is_null() => ignored(
                "wasmPriority",
                "is ignored without a `wasmPhase` (M1)",
                "add a `wasmPhase` of AUTHN, AUTHZ or STATS",
            ),
            _ => Vec::new(),
        };
    }
    let mixing = plane.mixing();
    if mixing == Mixing::None {
        return ignored(
            "wasmPhase",
            "is ignored while mixed sorting is off (Q12)",
            "turn the feature flag on: `--mixed-sort on`, or `mixed_sort: on` in a scenario",
        );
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

fn adds_http_filter(filter: &EnvoyFilter) -> bool {
    filter.patches.iter().any(|patch| patch.apply_to == ApplyTo::HttpFilter && patch.operation == Operation::Add)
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

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::{mesh, resource};

    use super::*;

    #[test]
    fn m1_only_three_phases_take_a_slot() {
        let add = "configPatches: [{applyTo: HTTP_FILTER, patch: {operation: ADD, value: {name: a}}}]";
        let insert = add.replace("ADD", "INSERT_FIRST");
        for (fields, patches, expected) in [
            ("wasmPhase: AUTHN, wasmPriority: 5", add, None),
            ("wasmPriority: 5", add, Some("without a `wasmPhase`")),
            ("wasmPhase: UNSPECIFIED_PHASE, wasmPriority: 5", &insert, Some("takes no slot")),
            ("wasmPhase: UNSPECIFIED_PHASE", add, Some("takes no slot")),
            ("wasmPhase: UNSPECIFIED_PHASE", &insert, None),
        ] {
            let mesh = mesh("higress-2.2", &resource("EnvoyFilter", "a", &format!("{fields}, {patches}")));
            let found = PhaseIgnored.check_input(&mesh).pop().map(|finding| finding.message);
            assert_eq!(found.is_some(), expected.is_some(), "{fields}, {patches}");
            assert!(found.unwrap_or_default().contains(expected.unwrap_or_default()), "{fields}, {patches}");
        }
    }
}
