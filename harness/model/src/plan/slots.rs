//! What fills a plugin slot: plugins, and the patches that mix with them (S9 to S11, O4, M2 to M4, Q4 to Q10).

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::Value;

use super::chain::Site;
use super::ledger::Tracked;
use super::{Planner, matching};
use crate::config::{Filter, Origin, Role, Source};
use crate::dialect::{Mixing, Phase};
use crate::manifest::{ApplyTo, Kind, Plugin};
use crate::names::Layer;

fn slot_name(phase: Phase) -> String {
    if phase == Phase::Unspecified {
        "slot for plugins with no phase".to_owned()
    } else {
        format!("{} slot", phase.name())
    }
}

impl Planner<'_> {
    pub(super) fn slot(&self, phase: Phase, layer: Layer, site: &Site, attached: &[&Arc<Plugin>]) -> Vec<Filter> {
        if layer == Layer::Network && !site.has_network_plugins {
            return Vec::new();
        }
        let plugins =
            attached.iter().filter(|p| p.phase == phase && p.layer == layer && p.covers(site.side(), site.plugin_port));
        let mut ranked: Vec<_> =
            plugins.map(|plugin| (plugin.rank(), self.plugin_filter(plugin, self.plugin_origin(plugin)))).collect();
        if layer == Layer::Http {
            ranked.extend(self.slotted_patches(phase, site));
        }
        ranked.sort_by_key(|(priority, _)| Reverse(*priority));
        let tied = |index: usize| ranked.get(index).map(|(priority, _)| *priority);
        let ties: Vec<_> =
            (0..ranked.len()).map(|i| tied(i) == tied(i + 1) || tied(i) == i.checked_sub(1).and_then(tied)).collect();
        let finish = |((_, mut filter), is_tied): ((i32, Filter), bool)| {
            filter.origin.slot = Some(phase);
            if is_tied && matches!(filter.origin.source, Source::Plugin(_)) {
                filter.origin.rules.push("O5");
                filter.origin.reason += "; a tie goes to plugins, then by namespace, age and name";
            } else if is_tied {
                filter.origin.reason += "; a tie goes to plugins, then by patch order";
            }
            filter
        };
        ranked.into_iter().zip(ties).map(finish).collect()
    }

    fn plugin_origin(&self, plugin: &Arc<Plugin>) -> Origin {
        let slot = slot_name(plugin.phase);
        let reason = match plugin.priority {
            Some(priority) => format!("in the {slot} with priority {priority}, and higher runs first"),
            None => format!("in the {slot} with no priority, which is the lowest"),
        };
        let mut rules = vec!["O4", if self.dialect().traffic_extensions { "W2" } else { "W1" }];
        rules.extend((plugin.meta.kind == Kind::HigressPlugin).then_some("C1"));
        rules.extend((plugin.sort_name != plugin.meta.name).then_some("O6"));
        Origin::new(Source::Plugin(plugin.clone()), &rules, reason)
    }

    fn slotted_patches(&self, phase: Phase, site: &Site) -> Vec<(i32, Filter)> {
        let mixing = self.mesh.control_plane.mixing();
        // As shipped, a waypoint never mixes, and an outbound chain has no match yet (M7).
        let chain = match (mixing, site.role) {
            (Mixing::Shipped, Role::Waypoint) => return Vec::new(),
            (Mixing::Shipped, Role::SidecarOutbound) => &Value::Null,
            _ => &site.body,
        };
        let fits =
            |patch: &Tracked| site.listener.fits_chain(patch, chain).and_then(|()| matching::manager(patch, true));
        let place = |patch: &Tracked| {
            let slot = patch.slot_under(mixing).filter(|slot| slot.phase == phase && patch.passes(fits(patch)))?;
            patch.hit(site.listener.label(&site.body));
            let rules: &[_] = if mixing == Mixing::Shipped { &["M2", "M3"] } else { &["Q4", "Q6"] };
            let reason = format!(
                "wasmPhase puts it in the {} with priority {}, and higher runs first",
                slot_name(phase),
                slot.priority
            );
            Some((
                slot.priority,
                Filter::from_json(patch.value.clone(), Origin::new(Source::Patch(patch.patch.clone()), rules, reason)),
            ))
        };
        self.patches_to(ApplyTo::HttpFilter).filter_map(place).collect()
    }
}
