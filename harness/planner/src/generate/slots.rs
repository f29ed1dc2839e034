//! What fills a plugin slot: plugins, and the patches that mix with them (S9 to S11, O4, M2 to M4, Q4 to Q10).

use std::cmp::Reverse;
use std::sync::Arc;

use chainproof_mesh::Role;
use chainproof_resources::dialect::{Mixing, Phase};
use chainproof_resources::names::{LUA_TYPE, Layer, NETWORK_RBAC_TYPE, NETWORK_WASM_TYPE, RBAC_TYPE, WASM_TYPE};
use chainproof_resources::{ApplyTo, FailStrategy, Kind, Plugin, PluginCode};
use chainproof_xds::proto::{any, object, type_url};
use serde_json::{Value, json};

use super::builtin::ads;
use super::chain::Site;
use crate::config::{Filter, Origin, Reason, Source};
use crate::patch::matching;
use crate::select::{Numbered, Selection};

const COMPOSITE_TYPE: &str = "envoy.extensions.filters.http.composite.v3.Composite";

/// The Wasm and RBAC types of a layer.
pub fn plugin_types(layer: Layer) -> [&'static str; 2] {
    if layer == Layer::Network { [NETWORK_WASM_TYPE, NETWORK_RBAC_TYPE] } else { [WASM_TYPE, RBAC_TYPE] }
}

pub fn fill(selection: &Selection, phase: Phase, layer: Layer, site: &Site, attached: &[&Arc<Plugin>]) -> Vec<Filter> {
    if layer == Layer::Network && !site.has_network_plugins {
        return Vec::new();
    }
    let in_slot = attached.iter().filter(|plugin| plugin.phase == phase && plugin.layer == layer);
    let on_chain = in_slot.filter(|plugin| plugin.covers(site.side(), site.plugin_port));
    let mut ranked: Vec<_> = on_chain.map(|plugin| (plugin.rank(), plugin_filter(selection, plugin))).collect();
    if layer == Layer::Http {
        ranked.extend(phased_patches(selection, phase, site));
    }
    ranked.sort_by_key(|(priority, _)| Reverse(*priority));
    for tied in ranked.chunk_by_mut(|a, b| a.0 == b.0).filter(|equals| equals.len() > 1) {
        tied.iter_mut().for_each(|(_, filter)| mark_tied(&mut filter.origin));
    }
    ranked.into_iter().map(|(_, filter)| filter).collect()
}

fn mark_tied(origin: &mut Origin) {
    match &mut origin.reason {
        Reason::Plugin { is_tied, .. } => {
            *is_tied = true;
            origin.rules.push("O5");
        }
        Reason::PhasedPatch { is_tied, .. } => *is_tied = true,
        _ => {}
    }
}

fn plugin_origin(selection: &Selection, plugin: &Arc<Plugin>) -> Origin {
    let mut rules = vec!["O4", if selection.dialect().traffic_extensions { "W2" } else { "W1" }];
    rules.extend((plugin.meta.kind == Kind::HigressPlugin).then_some("C1"));
    rules.extend((plugin.sort_name != plugin.meta.name).then_some("O6"));
    let reason = Reason::Plugin { phase: plugin.phase, priority: plugin.priority, is_tied: false };
    Origin { slot: Some(plugin.phase), ..Origin::new(Source::Plugin(plugin.clone()), &rules, reason) }
}

/// W3 and W7.
fn plugin_filter(selection: &Selection, plugin: &Arc<Plugin>) -> Filter {
    let origin = plugin_origin(selection, plugin);
    let wasm = match &plugin.code {
        PluginCode::Wasm(wasm) => wasm,
        PluginCode::Lua(code) => {
            let config = any(LUA_TYPE, json!({"default_source_code": {"inline_string": code}}));
            return Filter::new(&plugin.filter_name, config, origin);
        }
    };
    let mut urls = plugin_types(plugin.layer).map(type_url).to_vec();
    let mut discovery = object([("config_source", ads())]);
    let fails_open = wasm.fail_strategy == FailStrategy::Open && plugin.layer == Layer::Http;
    if fails_open && selection.dialect().fail_open_default_config {
        discovery["default_config"] = any(COMPOSITE_TYPE, json!({}));
        urls.push(type_url(COMPOSITE_TYPE));
    }
    discovery["type_urls"] = urls.into();
    Filter::leaf(object([("name", plugin.filter_name.as_str().into()), ("config_discovery", discovery)]), origin)
}

/// The control plane places these while it builds the chain, before it patches anything.
fn phased_patches(selection: &Selection, phase: Phase, site: &Site) -> Vec<(i32, Filter)> {
    let mixing = selection.mesh.control_plane.mixing();
    // As shipped, a waypoint never mixes, and an outbound chain has no match yet (M7).
    let chain = match (mixing, site.role) {
        (Mixing::None, _) | (Mixing::Shipped, Role::Waypoint) => return Vec::new(),
        (Mixing::Shipped, Role::SidecarOutbound) => &Value::Null,
        _ => &site.body,
    };
    let rules: &[_] = if mixing == Mixing::Shipped { &["M2", "M3"] } else { &["Q4", "Q6"] };
    let place = |patch: &Numbered| {
        let priority = patch.slot_under(mixing).filter(|slot| slot.phase == phase)?.priority;
        site.listener.fits_chain(patch, chain).and_then(|()| matching::manager(patch, true)).ok()?;
        let reason = Reason::PhasedPatch { phase, priority, is_tied: false };
        let origin = Origin { slot: Some(phase), ..Origin::new(Source::Patch(patch.patch.clone()), rules, reason) };
        Some((priority, Filter::from_json(patch.value.clone(), origin)))
    };
    selection.patches.to(ApplyTo::HttpFilter).filter_map(place).collect()
}
