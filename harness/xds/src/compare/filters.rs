//! Compares two lists of filters: which there are, their order, and their configs.

use itertools::Itertools;
use serde_json::Value;

use super::comparer::{Comparer, Extensions};
use super::difference::{Object, Step};
use super::fields::{FieldChange, changed_fields, changed_fields_except};
use super::pairing::{Pair, Pairing};
use crate::config::{Chain, Filter};
use crate::names::{Layer, NETWORK_RBAC_TYPE, RBAC_TYPE};
use crate::proto::text;
use crate::view::RouteConfiguration;

pub(super) struct Layered<'a, O> {
    pub layer: Layer,
    pub filter: &'a Filter<O>,
}

/// A new name is reported as a renaming, and inline routes are compared route by route.
const NAME_AND_INLINE_ROUTES: [&str; 3] = ["/name", "/typed_config/route_config", "/typed_config/value/route_config"];

pub(super) fn of_chain<O: Clone>(chain: Option<&Chain<O>>) -> Vec<Layered<'_, O>> {
    chain.into_iter().flat_map(Chain::all_filters).map(|(layer, filter)| Layered { layer, filter }).collect()
}

/// A chain can have several `rbac` filters of one name, which differ in what they do with a match.
pub fn rbac_action<O: Clone>(filter: &Filter<O>) -> Option<&str> {
    if ![RBAC_TYPE, NETWORK_RBAC_TYPE].contains(&filter.config_type()) {
        return None;
    }
    let config = filter.config();
    let marks_for_ext_authz = text(&config["shadow_rules_stat_prefix"]).contains("ext_authz");
    let rules = config.get("rules").or(config.get("shadow_rules"))?;
    Some(match rules["action"].as_str() {
        _ if marks_for_ext_authz => "CUSTOM",
        Some("LOG") => "AUDIT",
        action => action.unwrap_or("ALLOW"),
    })
}

/// The name of the filter before it in its layer.
fn previous<O: Clone>(filters: &[Layered<O>], index: usize) -> Option<String> {
    let before = &filters[index.checked_sub(1)?];
    (before.layer == filters[index].layer).then(|| before.filter.name().to_owned())
}

impl<'a, O: Clone> Comparer<'a, O> {
    pub(super) fn filters(&mut self, old: &[Layered<'a, O>], new: &[Layered<'a, O>]) {
        for Pair { was, now } in self.filter_order(old, new) {
            self.filter_config(old[was].filter, new[now].filter);
        }
    }

    /// Gives the old and the new index of each filter that both sides have.
    pub(super) fn filter_order(&mut self, old: &[Layered<'a, O>], new: &[Layered<'a, O>]) -> Vec<Pair> {
        let identity = |&Layered { layer, filter }: &Layered<'a, O>| (layer, filter.name(), rbac_action(filter));
        if old.iter().map(identity).eq(new.iter().map(identity)) {
            return Pairing::unchanged(old.len()).pairs;
        }
        let lineage = self.lineage;
        let by_purpose = |filter: &Layered<'a, O>| Some(format!("{:?}", identity(filter)));
        let by_name = |Layered { layer, filter }: &Layered<'a, O>| Some(format!("{layer:?} {}", filter.name()));
        let by_lineage = |Layered { layer, filter }: &Layered<'a, O>| Some(format!("{layer:?} {}", lineage(filter)?));
        let pairing = Pairing::by(old, new, &[&by_purpose, &by_name, &by_lineage]);

        let mut note = |filter: &'a Filter<O>, step| self.note(Object::Filter, filter.name(), Some(filter), step);
        for &was in &pairing.removed {
            note(old[was].filter, Step::Removed);
        }
        for &now in &pairing.added {
            note(new[now].filter, Step::Added { after: previous(new, now) });
        }
        for Pair { was, now } in pairing.moved_preferring(&|now| lineage(new[now].filter).is_some()) {
            note(new[now].filter, Step::Moved { was_after: previous(old, was), after: previous(new, now) });
        }
        for &Pair { was, now } in pairing.pairs.iter().sorted() {
            let new_name = new[now].filter.name();
            if old[was].filter.name() != new_name {
                note(old[was].filter, Step::Renamed { to: new_name.to_owned() });
            }
        }
        pairing.pairs
    }

    fn filter_config(&mut self, old: &'a Filter<O>, new: &'a Filter<O>) {
        let mut changes = if old.body == new.body { Vec::new() } else { self.inline_config(old, new) };
        changes.extend(self.discovered_config(old, new));
        for change in changes {
            self.note(Object::Filter, new.name(), Some(new), Step::Changed(change));
        }
    }

    /// Notes the changes to inline routes, and gives all others.
    fn inline_config(&mut self, old: &Filter<O>, new: &Filter<O>) -> Vec<FieldChange> {
        let Some((old_routes, new_routes)) = old.config().get("route_config").zip(new.config().get("route_config"))
        else {
            return changed_fields_except(&old.body, &new.body, &["/name"]);
        };
        if old_routes != new_routes {
            self.route_configuration(RouteConfiguration(old_routes), RouteConfiguration(new_routes));
        }
        changed_fields_except(&old.body, &new.body, &NAME_AND_INLINE_ROUTES)
    }

    /// What ECDS serves for a filter counts as its `typed_config`.
    fn discovered_config(&self, old: &Filter<O>, new: &Filter<O>) -> Vec<FieldChange> {
        let changes = changed_fields(served_for(old, &self.old_extensions), served_for(new, &self.new_extensions));
        changes
            .into_iter()
            .map(|change| FieldChange { path: format!("/typed_config{}", change.path), ..change })
            .collect()
    }
}

fn served_for<'a, O: Clone>(filter: &Filter<O>, extensions: &Extensions<'a>) -> &'a Value {
    if !filter.is_discovered() {
        return &Value::Null;
    }
    extensions.get(filter.name()).map_or(&Value::Null, |&extension| &extension["typed_config"])
}
