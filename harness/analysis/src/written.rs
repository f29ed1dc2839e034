//! Findings that need no chain: fields that have no effect, and Istio's own analyzer (A1 to A5).

use std::collections::HashSet;

use chainproof_mesh::Mesh;
use chainproof_resources::dialect::{ControlPlane, Mixing};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::Layer;
use chainproof_resources::{ApplyTo, EnvoyFilter, Operation, Patch};

pub(crate) fn findings(mesh: &Mesh) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut versioned = HashSet::new();
    for filter in &mesh.store.user_envoy_filters {
        findings.extend(ignored_phase(filter, &mesh.control_plane));
        for patch in &filter.patches {
            findings.extend(ignored_fields(patch, &mesh.control_plane));
        }
        for patch in filter.patches.iter().take_while(|patch| patch.written_operation != Operation::Invalid) {
            findings.extend(analyze(filter, patch, &mesh.control_plane, versioned.contains(&analyzer_key(patch))));
            if !patch.matches.proxy.proxy_version.is_empty() {
                versioned.insert(analyzer_key(patch));
            }
        }
    }
    findings
}

fn ignored_phase(filter: &EnvoyFilter, plane: &ControlPlane) -> Vec<Finding> {
    let (meta, mixing) = (&filter.meta, plane.mixing());
    let spec = meta.manifest.spec();
    let whole = |field: &str, cause: &str, help: &str| {
        vec![Code::PhaseIgnored.at(meta.locate(&format!("/spec/{field}")), format!("`{field}` {cause}")).help(help)]
    };
    let is_phased = ["AUTHN", "AUTHZ", "STATS"].iter().any(|phase| spec["wasmPhase"] == *phase);
    let field = if spec.get("wasmPhase").is_some() { "wasmPhase" } else { "wasmPriority" };
    if !plane.dialect.wasm_phase_fields && spec.get(field).is_some() {
        let cause = format!(
            "is not in the schema of {}: the API server prunes it, and a strict kubectl refuses the file (D4)",
            plane.dialect.name
        );
        return whole(field, &cause, "use INSERT_BEFORE or INSERT_AFTER with a plugin's filter as the anchor");
    }
    if !is_phased {
        let has_priority = spec["wasmPriority"].as_i64().is_some_and(|priority| priority != 0);
        return if has_priority {
            whole("wasmPriority", "is ignored without a `wasmPhase` (M1)", "add `wasmPhase`")
        } else {
            Vec::new()
        };
    }
    if mixing == Mixing::None {
        return whole("wasmPhase", "is ignored while mixed sorting is off (Q12)", "turn the feature flag on");
    }
    let inserts: Vec<_> =
        filter.patches.iter().filter(|patch| patch.operation.inserts() && patch.apply_to.layer().is_some()).collect();
    if inserts.is_empty() && filter.refusal.is_none() {
        return whole(
            "wasmPhase",
            "only makes this resource's patches run early, since it adds no filter (M5)",
            "remove it, unless that is meant",
        );
    }
    // The two fields could not be read, which is reported as `invalid-resource`.
    if filter.slot.is_none() {
        return Vec::new();
    }
    let slotless = inserts.into_iter().filter(|patch| patch.slot_under(mixing).is_none());
    let finding = |patch: &std::sync::Arc<Patch>| match patch.apply_to {
        ApplyTo::HttpFilter => {
            let message = format!(
                "`wasmPhase` gives {} no slot: in {} only ADD takes one (M2)",
                patch.value_name(),
                plane.dialect.name
            );
            Code::PhaseIgnored.at(patch.locate("/patch/operation"), message).help("write `operation: ADD`")
        }
        _ => {
            let message =
                format!("`wasmPhase` gives {} no slot: only HTTP filters mix with plugins (M5)", patch.value_name());
            Code::PhaseIgnored.at(patch.locate("/applyTo"), message).help("place it with an anchor")
        }
    };
    slotless.map(finding).collect()
}

fn ignored_fields(patch: &Patch, plane: &ControlPlane) -> Vec<Finding> {
    let mut findings = Vec::new();
    if patch.has_filter_class {
        let finding = Code::FilterClassIgnored
            .at(patch.locate("/patch/filterClass"), "`filterClass` is never read, and places nothing (P4)");
        findings.push(finding.help(if plane.dialect.wasm_phase_fields {
            "use `wasmPhase` on the resource"
        } else {
            "use INSERT_BEFORE or INSERT_AFTER with an anchor"
        }));
    }
    let under = patch.matches.filter().filter(|_| patch.apply_to == ApplyTo::HttpFilter);
    let under = under.map(|filter| (Layer::Network, filter.name.as_str(), "/match/listener/filterChain/filter/name"));
    let anchor = patch.apply_to.layer().zip(patch.anchor()).map(|(layer, name)| (layer, name, patch.anchor_pointer()));
    for (layer, name, pointer) in under.into_iter().chain(anchor) {
        let Some(current) = layer.current_name(name) else { continue };
        let effect = if plane.dialect.legacy_network_anchors && layer == Layer::Network {
            "which only Higress still matches"
        } else {
            "which matches no built-in filter"
        };
        findings.push(
            Code::LegacyName
                .at(patch.locate(pointer), format!("{name} is a legacy name, {effect} (P9)"))
                .help(format!("write {current}")),
        );
    }
    let is_slotted = patch.slot_under(plane.mixing()).is_some();
    if let Some(anchor) = patch.anchor().filter(|_| is_slotted) {
        let message = format!("the anchor {anchor} is ignored, because `wasmPhase` places the filter (M2, Q5)");
        findings.push(
            Code::AnchorIgnored
                .at(patch.locate(patch.anchor_pointer()), message)
                .help("remove the anchor, or the phase"),
        );
    }
    findings
}

/// The value's name, or else in a key space of its own the name of the network filter.
fn analyzer_key(patch: &Patch) -> (bool, &str) {
    let has_fields = patch.value.as_object().is_some_and(|fields| !fields.is_empty());
    match (patch.value_name(), patch.matches.filter()) {
        ("", Some(filter)) if has_fields => (true, &filter.name),
        (name, _) => (false, name),
    }
}

fn analyze(filter: &EnvoyFilter, patch: &Patch, plane: &ControlPlane, follows_versioned: bool) -> Option<Finding> {
    let (operation, target, at) = (patch.written_operation, patch.apply_to, patch.locate("/patch/operation"));
    let is_route = matches!(target, ApplyTo::RouteConfiguration | ApplyTo::HttpRoute);
    let takes_replace = matches!(target, ApplyTo::HttpFilter | ApplyTo::NetworkFilter)
        || (plane.dialect.analyzer_allows_host_replace && target == ApplyTo::VirtualHost);
    let misuse = |code: Code, rule: &str, works: bool| {
        let help = if works {
            "the patch does work, so this matters only if `istioctl analyze` must pass"
        } else {
            "use MERGE"
        };
        Some(
            code.at(at.clone(), format!("istioctl analyze reports {operation} on {target} as an error ({rule})"))
                .help(help),
        )
    };
    match operation {
        Operation::Replace if !takes_replace => {
            misuse(Code::ReplaceMisused, "A2", matches!(target, ApplyTo::ListenerFilter | ApplyTo::VirtualHost))
        }
        Operation::Add if is_route => misuse(Code::AddMisused, "A3", target == ApplyTo::HttpRoute),
        Operation::Remove if is_route => misuse(Code::RemoveMisused, "A4", target == ApplyTo::HttpRoute),
        Operation::InsertBefore | Operation::InsertAfter | Operation::Remove | Operation::Replace
            if filter.priority == 0 =>
        {
            let (code, rule) = if follows_versioned {
                (Code::RelativeWithProxyVersion, "A5")
            } else {
                (Code::RelativeOperation, "A1")
            };
            let detail =
                if follows_versioned { ", after a patch of the same name that has a `proxyVersion`" } else { "" };
            let message =
                format!("istioctl analyze warns of {operation} in a resource with no `priority`{detail} ({rule})");
            Some(code.at(at, message).help("set a `priority` other than 0"))
        }
        _ => None,
    }
}

/// The caution that Istio's webhook gives for every EnvoyFilter whose selector it accepts (V1).
pub fn cautions(mesh: &Mesh) -> impl Iterator<Item = Finding> {
    let filters = mesh.store.user_envoy_filters.iter();
    filters.filter(|filter| filter.refusal.as_ref().is_none_or(|refusal| refusal.rule != Some("V2"))).map(|filter| {
        Code::EnvoyFilterCaution
            .at(filter.meta.locate("/kind"), "an EnvoyFilter depends on internals that any upgrade may change (V1)")
            .help("run `chainproof diff --to` the next release before upgrading")
    })
}
