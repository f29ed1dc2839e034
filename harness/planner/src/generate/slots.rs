//! What fills a plugin slot: plugins, and the patches that mix with them (S9 to S11, O4, M2 to M4, Q4 to Q10).

use std::cmp::Reverse;
use std::sync::Arc;

use chainproof_mesh::Role;
use chainproof_resources::dialect::{Mixing, Phase};
use chainproof_resources::names::{LUA_TYPE, Layer, NETWORK_RBAC_TYPE, NETWORK_WASM_TYPE, RBAC_TYPE, WASM_TYPE};
use chainproof_resources::{ApplyTo, FailStrategy, Kind, Plugin, PluginCode};
use chainproof_xds::proto::{any, object, type_url};
use serde_json::{Value, json};

use super::config_source::ads;
use super::site::ChainSite;
use crate::config::{Filter, Origin, Reason, Source};
use crate::patch::matching;
use crate::select::{Numbered, Selection};

const COMPOSITE_TYPE: &str = "envoy.extensions.filters.http.composite.v3.Composite";

pub fn wasm_type(layer: Layer) -> &'static str {
    if layer == Layer::Network { NETWORK_WASM_TYPE } else { WASM_TYPE }
}

fn rbac_type(layer: Layer) -> &'static str {
    if layer == Layer::Network { NETWORK_RBAC_TYPE } else { RBAC_TYPE }
}

/// A filter, and its priority within its slot.
struct Ranked {
    priority: i32,
    filter: Filter,
}

/// The filters of one slot, highest priority first. In a tie, plugins go before patches (M3).
pub fn fill(
    selection: &Selection,
    phase: Phase,
    layer: Layer,
    site: &ChainSite,
    attached: &[&Arc<Plugin>],
) -> Vec<Filter> {
    if layer == Layer::Network && !site.has_network_plugins {
        return Vec::new();
    }
    let in_slot = attached.iter().filter(|plugin| plugin.phase == phase && plugin.layer == layer);
    let on_chain = in_slot.filter(|plugin| plugin.covers(site.side(), site.plugin_port));
    let mut ranked: Vec<_> =
        on_chain.map(|plugin| Ranked { priority: plugin.rank(), filter: plugin_filter(selection, plugin) }).collect();
    if layer == Layer::Http {
        ranked.extend(phased_patches(selection, phase, site));
    }
    ranked.sort_by_key(|entry| Reverse(entry.priority));
    for tied in ranked.chunk_by_mut(|a, b| a.priority == b.priority).filter(|equals| equals.len() > 1) {
        for entry in tied {
            mark_tied(&mut entry.filter.origin);
        }
    }
    ranked.into_iter().map(|entry| entry.filter).collect()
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
    if plugin.meta.kind == Kind::HigressPlugin {
        rules.push("C1");
    }
    if plugin.sort_name != plugin.meta.name {
        rules.push("O6");
    }
    let reason = Reason::Plugin { phase: plugin.phase, priority: plugin.priority, is_tied: false };
    Origin { slot: Some(plugin.phase), ..Origin::new(Source::Plugin(plugin.clone()), &rules, reason) }
}

/// Lua is inline, and Wasm is left to ECDS (W3). Higress gives Wasm that fails open a default that does nothing (W7).
fn plugin_filter(selection: &Selection, plugin: &Arc<Plugin>) -> Filter {
    let origin = plugin_origin(selection, plugin);
    let wasm = match &plugin.code {
        PluginCode::Wasm(wasm) => wasm,
        PluginCode::Lua(code) => {
            let config = any(LUA_TYPE, json!({"default_source_code": {"inline_string": code}}));
            return Filter::new(&plugin.filter_name, config, origin);
        }
    };
    let mut urls = vec![type_url(wasm_type(plugin.layer)), type_url(rbac_type(plugin.layer))];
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
fn phased_patches(selection: &Selection, phase: Phase, site: &ChainSite) -> Vec<Ranked> {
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
        let takes_legacy_names = true;
        site.listener.fits_chain(patch, chain).ok()?;
        matching::manager(patch, takes_legacy_names).ok()?;
        let reason = Reason::PhasedPatch { phase, priority, is_tied: false };
        let origin = Origin { slot: Some(phase), ..Origin::new(Source::Patch(patch.patch.clone()), rules, reason) };
        Some(Ranked { priority, filter: Filter::from_json(patch.value.clone(), origin) })
    };
    selection.patches.to(ApplyTo::HttpFilter).filter_map(place).collect()
}
