//! A patch matches a filter by a name that Envoy has given up, such as `envoy.router`.
//!
//! The built-in filters go by their current names, so the match fails (P9).

use chainproof_mesh::Mesh;
use chainproof_resources::ApplyTo;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::Layer;

use crate::lint::rule::{Rule, users_patches};

pub(super) struct LegacyName;

impl Rule for LegacyName {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let mut findings = Vec::new();
        for patch in users_patches(mesh) {
            let check = |layer: Layer, name: &str, pointer: &str| {
                let current = layer.current_name(name)?;
                let message = format!("{name} is a legacy name, {} (P9)", effect(mesh, layer));
                Some(Code::LegacyName.at(patch.locate(pointer), message).help(format!("write {current}")))
            };
            if let (ApplyTo::HttpFilter, Some(manager)) = (patch.apply_to, patch.matches.filter()) {
                findings.extend(check(Layer::Network, &manager.name, "/match/listener/filterChain/filter/name"));
            }
            if let (Some(layer), Some(anchor)) = (patch.apply_to.layer(), patch.anchor()) {
                findings.extend(check(layer, anchor, patch.anchor_pointer()));
            }
        }
        findings
    }
}

fn effect(mesh: &Mesh, layer: Layer) -> &'static str {
    if mesh.control_plane.dialect.legacy_network_anchors && layer == Layer::Network {
        "which only Higress still matches"
    } else {
        "which matches no built-in filter"
    }
}
