//! Compares two lists of filters: which there are, their order, and their configs.

use serde_json::Value;

use super::fields::{FieldChange, changed_fields, changed_fields_except};
use super::pairing::Pairing;
use super::{Comparer, Object, Step};
use crate::config::{Chain, Filter};
use crate::names::{Layer, NETWORK_RBAC_TYPE, RBAC_TYPE};
use crate::proto::text;

pub(super) type Layered<'a, O> = (Layer, &'a Filter<O>);

/// Compared route by route, and not as a field of the connection manager.
const INLINE_ROUTES: [&str; 2] = ["/typed_config/route_config", "/typed_config/value/route_config"];

pub(super) fn of_chain<O: Clone>(chain: Option<&Chain<O>>) -> Vec<Layered<'_, O>> {
    chain.into_iter().flat_map(Chain::all_filters).collect()
}

/// A chain can have several `rbac` filters of one name, which differ in what they do with a match.
pub fn rbac_action<O: Clone>(filter: &Filter<O>) -> Option<&str> {
    let config = [RBAC_TYPE, NETWORK_RBAC_TYPE].contains(&filter.config_type()).then(|| filter.config())?;
    let marks_for_ext_authz = text(&config["shadow_rules_stat_prefix"]).contains("ext_authz");
    let rules = config.get("rules").or(config.get("shadow_rules"))?;
    Some(match rules["action"].as_str() {
        _ if marks_for_ext_authz => "CUSTOM",
        Some("LOG") => "AUDIT",
        action => action.unwrap_or("ALLOW"),
    })
}

fn previous<O: Clone>(filters: &[Layered<O>], index: usize) -> Option<String> {
    let (layer, filter) = filters[index.checked_sub(1)?];
    (layer == filters[index].0).then(|| filter.name().to_owned())
}

impl<'a, O: Clone> Comparer<'a, O> {
    pub(super) fn filters(&mut self, old: &[Layered<'a, O>], new: &[Layered<'a, O>]) {
        for (was, now) in self.filter_order(old, new) {
            self.filter_config(old[was].1, new[now].1);
        }
    }

    /// Gives the old and the new index of each filter that both sides have.
    pub(super) fn filter_order(&mut self, old: &[Layered<'a, O>], new: &[Layered<'a, O>]) -> Vec<(usize, usize)> {
        let identity = |&(layer, filter): &Layered<'a, O>| (layer, filter.name(), rbac_action(filter));
        if old.iter().map(identity).eq(new.iter().map(identity)) {
            return (0..old.len()).map(|index| (index, index)).collect();
        }
        let lineage = self.lineage;
        let by_purpose = |filter: &Layered<'a, O>| Some(format!("{:?}", identity(filter)));
        let by_name = |(layer, filter): &Layered<'a, O>| Some(format!("{layer:?} {}", filter.name()));
        let by_lineage = |(layer, filter): &Layered<'a, O>| Some(format!("{layer:?} {}", lineage(filter)?));
        let pairing = Pairing::by(old, new, &[&by_purpose, &by_name, &by_lineage]);

        let mut note = |filter: &'a Filter<O>, step| self.note(Object::Filter, filter.name(), Some(filter), step);
        for &was in &pairing.removed {
            note(old[was].1, Step::Removed);
        }
        for &now in &pairing.added {
            note(new[now].1, Step::Added { after: previous(new, now) });
        }
        for (was, now) in pairing.moved_preferring(&|now| lineage(new[now].1).is_some()) {
            note(new[now].1, Step::Moved { was_after: previous(old, was), after: previous(new, now) });
        }
        let mut renamed: Vec<_> =
            pairing.pairs.iter().filter(|&&(was, now)| old[was].1.name() != new[now].1.name()).collect();
        renamed.sort();
        for &(was, now) in renamed {
            note(old[was].1, Step::Renamed { to: new[now].1.name().to_owned() });
        }
        pairing.pairs
    }

    fn filter_config(&mut self, old: &'a Filter<O>, new: &'a Filter<O>) {
        let mut changes = Vec::new();
        if old.body != new.body {
            let inline_routes = old.config().get("route_config").zip(new.config().get("route_config"));
            let skipped = ["/name", INLINE_ROUTES[0], INLINE_ROUTES[1]];
            changes =
                changed_fields_except(&old.body, &new.body, &skipped[..if inline_routes.is_some() { 3 } else { 1 }]);
            if let Some((was, now)) = inline_routes.filter(|(was, now)| was != now) {
                self.route_configuration(was, now);
            }
        }
        changes.extend(self.discovered_config(old, new));
        for change in changes {
            self.note(Object::Filter, new.name(), Some(new), Step::Changed(change));
        }
    }

    /// What ECDS serves for a filter counts as its `typed_config`.
    fn discovered_config(&self, old: &Filter<O>, new: &Filter<O>) -> Vec<FieldChange> {
        let served = |side: usize, filter: &Filter<O>| {
            let extension = filter.is_discovered().then(|| self.extensions[side].get(filter.name())).flatten();
            extension.map_or(&Value::Null, |extension| &extension["typed_config"])
        };
        let changes = changed_fields(served(0, old), served(1, new)).into_iter();
        changes.map(|change| FieldChange { path: format!("/typed_config{}", change.path), ..change }).collect()
    }
}
